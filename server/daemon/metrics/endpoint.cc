#include "server/daemon/metrics/endpoint.h"

#include <event2/buffer.h>
#include <event2/listener.h>
#include <sys/socket.h>

#include <algorithm>

#include "lib/base/clock.h"

namespace gpuferry {

absl::Status MetricsEndpoint::Start(std::vector<Fd> sockets) {
  constexpr int kSilenceSeconds = 2;
  constexpr ev_ssize_t kMostRequestBytes = 16384;
  ASSIGN_OR_RETURN(stop_, SocketPair());
  if (base_ != nullptr) http_.reset(evhttp_new(base_.get()));
  if (http_ == nullptr) return SystemError("cannot start the metrics server");
  evhttp_set_timeout(http_.get(), kSilenceSeconds);
  evhttp_set_max_headers_size(http_.get(), kMostRequestBytes);
  evhttp_set_max_body_size(http_.get(), kMostRequestBytes);
  evhttp_set_allowed_methods(http_.get(), EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
  evhttp_set_cb(
      http_.get(), "/metrics",
      [](evhttp_request* get, void* self) { static_cast<MetricsEndpoint*>(self)->Reply(get); },
      this);
  evhttp_set_bevcb(
      http_.get(),
      [](event_base*, void* self) { return static_cast<MetricsEndpoint*>(self)->Admit(); }, this);
  for (Fd& socket : sockets) {
    evconnlistener* listener =
        evconnlistener_new(base_.get(), nullptr, nullptr,
                           LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, socket.Release());
    if (listener == nullptr || evhttp_bind_listener(http_.get(), listener) == nullptr)
      return SystemError("cannot start the metrics server");
    // With no descriptor left, accept fails at once, again and again.
    evconnlistener_set_error_cb(listener, [](evconnlistener*, void*) { SystemClock().Sleep(0.1); });
    listeners_.push_back(listener);
  }
  event_base_once(
      base_.get(), stop_.first.get(), EV_READ,
      [](int, short, void* base) { event_base_loopbreak(static_cast<event_base*>(base)); },
      base_.get(), nullptr);
  thread_ = std::jthread([this, base = base_.get()] {
    while (event_base_loop(base, EVLOOP_ONCE) == 0 && event_base_got_break(base) == 0)
      std::ranges::for_each(listeners_, evconnlistener_enable);
  });
  return absl::OkStatus();
}

// libevent 2.1 has no limit on connections, and a crowd must not take the descriptors that runs
// need. A new connection takes the place of the oldest, so that idle ones cannot keep a scrape out.
bufferevent* MetricsEndpoint::Admit() {
  constexpr size_t kMostConnections = 16;
  // One for each turn of the loop, which is when the descriptors of old ones are closed.
  std::ranges::for_each(listeners_, evconnlistener_disable);
  if (connections_.size() == kMostConnections) {
    shutdown(bufferevent_getfd(connections_.front().get()), SHUT_RDWR);
    connections_.pop_front();
  }
  bufferevent* connection = bufferevent_socket_new(base_.get(), -1, BEV_OPT_CLOSE_ON_FREE);
  if (connection == nullptr) return nullptr;
  // Our reference keeps the descriptor's number from being reused.
  bufferevent_incref(connection);
  connections_.emplace_back(connection, bufferevent_decref);
  return connection;
}

void MetricsEndpoint::Reply(evhttp_request* request) const {
  evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                    "text/plain; version=0.0.4; charset=utf-8");
  const std::string page = evhttp_request_get_command(request) == EVHTTP_REQ_GET ? page_() : "";
  evbuffer_add(evhttp_request_get_output_buffer(request), page.data(), page.size());
  bufferevent* connection =
      evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
  evhttp_send_reply(request, HTTP_OK, "OK", nullptr);
  // Or a client that has shut down its sending side would get only part of the page.
  bufferevent_disable(connection, EV_READ);
}

}  // namespace gpuferry
