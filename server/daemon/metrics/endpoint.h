#pragma once

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>

#include <deque>
#include <functional>
#include <memory>
#include <thread>

#include "lib/base/sockets.h"

namespace gpuferry {

// Serves /metrics with libevent's HTTP server, on a thread of its own. Those of prometheus-cpp and
// cpp-httplib give each connection one of a few threads, so idle clients can block a scrape.
class MetricsEndpoint {
 public:
  explicit MetricsEndpoint(std::function<std::string()> page) : page_(std::move(page)) {}
  ~MetricsEndpoint() { stop_.second.Close(); }

  absl::Status Start(std::vector<Fd> sockets);

 private:
  bufferevent* Admit();
  void Reply(evhttp_request* request) const;

  const std::function<std::string()> page_;
  // Closing the second socket stops the thread.
  std::pair<Fd, Fd> stop_;
  std::unique_ptr<event_base, void (*)(event_base*)> base_{event_base_new(), event_base_free};
  std::unique_ptr<evhttp, void (*)(evhttp*)> http_{nullptr, evhttp_free};
  // `http_` owns them.
  std::vector<evconnlistener*> listeners_;
  std::deque<std::unique_ptr<bufferevent, int (*)(bufferevent*)>> connections_;
  std::jthread thread_;
};

}  // namespace gpuferry
