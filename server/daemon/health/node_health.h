// The one policy that `gpuferry health`, the metrics, Kubernetes and Slurm all act on.
#pragma once

#include <absl/time/time.h>

#include "server/daemon/health/gpu_health.h"

namespace gpuferry {

// What JudgeGpus does not know, because it changes without any check.
struct HealthConditions {
  absl::Time now;
  // As in HealthPolicy.
  double stale_seconds = 0;
  v1::HistoryState history = v1::HISTORY_STATE_OK;
};

v1::Health JudgeNode(const worker::v1::Inventory& inventory,
                     const absl::StatusOr<std::vector<v1::GpuHealth>>& gpus,
                     const HealthConditions& conditions);

// JudgeGpus and JudgeNode, as things stand now.
v1::Health CurrentHealth(const worker::v1::Inventory& inventory, const HealthPolicy& policy,
                         Store& store);

}  // namespace gpuferry
