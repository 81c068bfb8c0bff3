#include "server/daemon/metrics/endpoint.h"

#include <absl/strings/ascii.h>

#include "common/base/text.h"

namespace gpuferry {

absl::StatusOr<std::unique_ptr<MetricsEndpoint>> MetricsEndpoint::Start(
    const Address& address, const std::shared_ptr<prometheus::Collectable>& metrics) {
  if (address.kind != Address::Kind::kTcp || address.host.find(':') != std::string::npos) {
    return BadInput(
        "--metrics-listen: {} is not an IPv4 address or a host name, and the metrics server takes "
        "no other",
        Quoted(address.ToString()));
  }
  std::unique_ptr<MetricsEndpoint> endpoint(new MetricsEndpoint());
  endpoint->address_ = address;
  endpoint->metrics_ = metrics;
  if (absl::AsciiStrToLower(address.host) == "localhost") endpoint->address_.host = "127.0.0.1";
  try {
    // The timeout keeps a silent client from holding one of the few threads.
    endpoint->exposer_ = std::make_unique<prometheus::Exposer>(
        std::vector<std::string>{"listening_ports", endpoint->address_.ToString(), "num_threads",
                                 "4", "request_timeout_ms", "2000"});
  } catch (const std::exception&) {
    return WithHint(
        Error(absl::StatusCode::kFailedPrecondition,
              "cannot serve metrics on {}: the port is taken, or the address is not this host's",
              address.ToString()),
        "choose another with --metrics-listen, or 'off'");
  }
  endpoint->exposer_->RegisterCollectable(metrics);
  endpoint->address_.port = static_cast<uint16_t>(endpoint->exposer_->GetListeningPorts().at(0));
  return endpoint;
}

MetricsEndpoint::~MetricsEndpoint() {
  if (exposer_ == nullptr) return;
  exposer_->RemoveCollectable(metrics_);  // Waits for a scrape that is under way.
  // Its HTTP server takes up to two seconds to notice a stop, so it is left to end with the
  // process. The pointer tells a leak checker so.
  [[maybe_unused]] static prometheus::Exposer* volatile left = nullptr;
  left = exposer_.release();
}

}  // namespace gpuferry
