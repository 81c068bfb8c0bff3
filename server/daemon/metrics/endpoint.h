#pragma once

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>

#include <memory>

#include "common/base/address.h"

namespace gpuferry {

// Serves /metrics over HTTP.
class MetricsEndpoint {
 public:
  static absl::StatusOr<std::unique_ptr<MetricsEndpoint>> Start(
      const Address& address, const std::shared_ptr<prometheus::Collectable>& metrics);
  // Stops serving the metrics. The port stays open until the process ends.
  ~MetricsEndpoint();

  // With the port that was chosen for port 0.
  const Address& address() const { return address_; }

 private:
  MetricsEndpoint() = default;

  Address address_;
  std::shared_ptr<prometheus::Collectable> metrics_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace gpuferry
