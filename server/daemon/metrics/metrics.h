#pragma once

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "server/daemon/runs/device_inventory.h"
#include "server/daemon/runs/node_health.h"
#include "server/daemon/runs/run_observer.h"

namespace gpuferry {

// Everything on /metrics. A scrape never reaches the driver. Thread-safe.
class Metrics final : public RunObserver {
 public:
  // `accepting` says whether a new gRPC connection would be accepted.
  Metrics(Store& store, std::function<bool()> accepting,
          std::function<std::optional<absl::Time>()> certificate_expiry);

  // In Prometheus's text format.
  std::string Page(const DeviceInventory& devices, const NodeHealth& health,
                   const v1::Traffic& traffic) const;

  void OnQueue(size_t waiting, bool running) override;
  void OnRunEnded(const v1::RunSpec& spec, const v1::Ended& ended, double seconds) override;
  void OnWorkerLost(WorkerLoss loss) override;
  void OnRpc(const std::string& method, absl::StatusCode code);

 private:
  Store& store_;
  const std::function<bool()> is_accepting_;
  const std::function<std::optional<absl::Time>()> certificate_expiry_;
  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& runs_;
  prometheus::Family<prometheus::Counter>& wrong_data_;
  prometheus::Family<prometheus::Counter>& worker_restarts_;
  prometheus::Family<prometheus::Counter>& rpcs_;
  prometheus::Family<prometheus::Histogram>& durations_;
  prometheus::Gauge& waiting_;
  prometheus::Gauge& running_;
};

}  // namespace gpuferry
