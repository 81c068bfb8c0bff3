#pragma once

#include "server/daemon/runs/device_inventory.h"
#include "server/daemon/store/store.h"

namespace gpuferry {

// The node's health, from the store's records and the daemon's present state. Thread-safe.
class NodeHealth {
 public:
  // A GPU whose last check is older than `stale_seconds` is no longer known to be fit.
  NodeHealth(double stale_seconds, const DeviceInventory& inventory, Store& store)
      : stale_seconds_(stale_seconds), inventory_(inventory), store_(store) {}

  double stale_seconds() const { return stale_seconds_; }

  // An error until the first probe has ended. It never waits for the disk.
  absl::StatusOr<health::Node> Current() const;
  absl::StatusOr<v1::ClearHealthResponse> Clear(const v1::ClearHealthRequest& request,
                                                const std::string& user);

 private:
  const double stale_seconds_;
  const DeviceInventory& inventory_;
  Store& store_;
};

absl::StatusOr<v1::GetStoredChecksResponse> ChooseStoredChecks(
    const v1::GetStoredChecksRequest& request, Store& store);

}  // namespace gpuferry
