#include "server/daemon/metrics/endpoint.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <prometheus/counter.h>
#include <prometheus/registry.h>
#include <prometheus/summary.h>
#include <prometheus/text_serializer.h>
#include <sys/socket.h>

#include <deque>
#include <thread>

#include "lib/base/clock.h"
#include "lib/base/sockets.h"
#include "lib/base/text.h"

namespace gpuferry {
namespace {

// This keeps a crowd from taking the descriptors that runs need.
constexpr size_t kMostConnections = 16;
constexpr int kSilenceSeconds = 2;
constexpr ev_ssize_t kMostRequestBytes = 16384;

class HttpServer final : public MetricsEndpoint {
 public:
  HttpServer(Address address, std::shared_ptr<prometheus::Collectable> metrics)
      : address_(std::move(address)), metrics_(std::move(metrics)) {}

  ~HttpServer() override {
    stop_.second.Close();
    if (thread_.joinable()) thread_.join();
  }

  const Address& address() const override { return address_; }

  absl::Status Serve(Listener listener) {
    address_.port = listener.port;
    ASSIGN_OR_RETURN(stop_, SocketPair());
    if (base_ != nullptr) http_.reset(evhttp_new(base_.get()));
    if (http_ == nullptr) return SystemError("cannot start the metrics server");
    evhttp_set_timeout(http_.get(), kSilenceSeconds);
    evhttp_set_max_headers_size(http_.get(), kMostRequestBytes);
    evhttp_set_max_body_size(http_.get(), kMostRequestBytes);
    evhttp_set_allowed_methods(http_.get(), EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_cb(
        http_.get(), "/metrics",
        [](evhttp_request* request, void* self) { static_cast<HttpServer*>(self)->Reply(request); },
        this);
    evhttp_set_bevcb(
        http_.get(),
        [](event_base* /*base*/, void* self) { return static_cast<HttpServer*>(self)->Admit(); },
        this);
    for (Fd& socket : listener.sockets) {
      evconnlistener* accepting =
          evconnlistener_new(base_.get(), nullptr, nullptr,
                             LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, socket.Release());
      if (accepting == nullptr || evhttp_bind_listener(http_.get(), accepting) == nullptr)
        return SystemError("cannot start the metrics server");
      // With no descriptor left, accept fails at once, again and again.
      evconnlistener_set_error_cb(accepting,
                                  [](evconnlistener*, void*) { SystemClock().Sleep(0.1); });
      listeners_.push_back(accepting);
    }
    event_base_once(
        base_.get(), stop_.first.get(), EV_READ,
        [](evutil_socket_t, short, void* stopping) { *static_cast<bool*>(stopping) = true; },
        &stopping_, nullptr);
    thread_ = std::thread([this] {
      while (!stopping_ && event_base_loop(base_.get(), EVLOOP_ONCE) == 0) {
        for (evconnlistener* each : listeners_) evconnlistener_enable(each);
      }
    });
    return absl::OkStatus();
  }

 private:
  // A new connection takes the place of the oldest, so that idle ones cannot keep a scrape out.
  bufferevent* Admit() {
    // One for each turn of the loop, which is when the descriptors of old ones are closed.
    for (evconnlistener* listener : listeners_) evconnlistener_disable(listener);
    if (newest_.size() == kMostConnections) {
      shutdown(bufferevent_getfd(newest_.front().get()), SHUT_RDWR);
      newest_.pop_front();
    }
    bufferevent* connection = bufferevent_socket_new(base_.get(), -1, BEV_OPT_CLOSE_ON_FREE);
    if (connection == nullptr) return nullptr;
    // Our reference keeps the descriptor's number from being reused.
    bufferevent_incref(connection);
    newest_.emplace_back(connection, bufferevent_decref);
    return connection;
  }

  void Reply(evhttp_request* request) {
    const double start = SystemClock().Now();
    const prometheus::TextSerializer text;
    const std::string page = text.Serialize(own_.Collect()) + text.Serialize(metrics_->Collect());
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    if (evhttp_request_get_command(request) == EVHTTP_REQ_GET)
      evbuffer_add(evhttp_request_get_output_buffer(request), page.data(), page.size());
    bufferevent* connection =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    evhttp_send_reply(request, HTTP_OK, "OK", nullptr);
    // Or a client that has shut down its sending side would get only part of the page.
    bufferevent_disable(connection, EV_READ);
    scrapes_.Increment();
    bytes_.Increment(static_cast<double>(page.size()));
    microseconds_.Observe((SystemClock().Now() - start) * 1e6);
  }

  prometheus::Counter& OwnCounter(const std::string& name, const std::string& help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(own_).Add({});
  }

  Address address_;
  const std::shared_ptr<prometheus::Collectable> metrics_;

  // Release 1 served these three under these names.
  prometheus::Registry own_;
  prometheus::Counter& scrapes_ = OwnCounter("exposer_scrapes_total", "Scrapes that were served.");
  prometheus::Counter& bytes_ = OwnCounter("exposer_transferred_bytes_total", "Their bytes.");
  prometheus::Summary& microseconds_ =
      prometheus::BuildSummary()
          .Name("exposer_request_latencies")
          .Help("How long they took, in microseconds.")
          .Register(own_)
          .Add({}, prometheus::Summary::Quantiles{{0.5, 0.05}, {0.9, 0.01}, {0.99, 0.001}});

  // Closing the second socket stops the thread.
  std::pair<Fd, Fd> stop_;
  bool stopping_ = false;
  std::unique_ptr<event_base, void (*)(event_base*)> base_{event_base_new(), event_base_free};
  std::unique_ptr<evhttp, void (*)(evhttp*)> http_{nullptr, evhttp_free};
  // `http_` owns them.
  std::vector<evconnlistener*> listeners_;
  std::deque<std::unique_ptr<bufferevent, int (*)(bufferevent*)>> newest_;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<MetricsEndpoint>> MetricsEndpoint::Start(
    const Address& address, const std::shared_ptr<prometheus::Collectable>& metrics) {
  if (address.kind != Address::Kind::kTcp)
    return BadInput("--metrics-listen: {} is not a host and a port", Quoted(address.ToString()));
  absl::StatusOr<Listener> listener = Listen(address);
  if (!listener.ok()) {
    return WithHint(Error(absl::StatusCode::kFailedPrecondition, "cannot serve metrics on {}: {}",
                          address.ToString(),
                          absl::IsAlreadyExists(listener.status()) ? "the port is taken"
                                                                   : MessageOf(listener.status())),
                    "choose another with --metrics-listen, or 'off'");
  }
  auto server = std::make_unique<HttpServer>(address, metrics);
  RETURN_IF_ERROR(server->Serve(*std::move(listener)));
  return server;
}

}  // namespace gpuferry
