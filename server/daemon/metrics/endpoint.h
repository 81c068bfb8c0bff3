#pragma once

#include <prometheus/collectable.h>

#include <memory>

#include "lib/base/address.h"

namespace gpuferry {

// Serves /metrics over HTTP, from a thread of its own. prometheus-cpp has a server too, which
// Debian builds without IPv6.
class MetricsEndpoint {
 public:
  static absl::StatusOr<std::unique_ptr<MetricsEndpoint>> Start(
      const Address& address, const std::shared_ptr<prometheus::Collectable>& metrics);
  virtual ~MetricsEndpoint() = default;

  // With the port that was chosen for port 0.
  virtual const Address& address() const = 0;
};

}  // namespace gpuferry
