#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

#include "gpuferry/worker/v1/worker.pb.h"
#include "lib/base/status.h"

namespace gpuferry {

// What the daemon knows of its host and GPUs, so that no RPC has to touch the driver. Thread-safe.
class DeviceInventory {
 public:
  // `host` is what the daemon itself knows. Probes add the CPU and the GPUs.
  explicit DeviceInventory(v1::Environment host) : host_(std::move(host)) {}

  bool simulated() const { return host_.has_simulation(); }
  // An error until the first probe has ended.
  absl::StatusOr<worker::v1::Inventory> Get() const;
  // How many probes have found the GPUs.
  uint64_t probes() const { return probes_; }

  // `before` sees what the probe found before any other thread can.
  void RecordProbe(const absl::StatusOr<worker::v1::Inventory>& probed,
                   const std::function<void(const v1::Environment&)>& before = nullptr);
  // Keeps what only a run can find out about a GPU: its path under load, and its copy engines.
  void RecordRun(const v1::Device& measured);

 private:
  const v1::Environment host_;
  mutable std::mutex mutex_;
  std::optional<worker::v1::Inventory> inventory_;
  std::atomic<uint64_t> probes_ = 0;
};

}  // namespace gpuferry
