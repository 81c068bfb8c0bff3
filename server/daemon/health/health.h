// What the stored checks say of each GPU and of the node.
#pragma once

#include <absl/time/time.h>

#include <span>
#include <vector>

#include "server/daemon/store/store.h"

namespace gpuferry {

// The daemon's options that its health depends on.
struct HealthPolicy {
  // A GPU whose last check is older than this is no longer known to be fit.
  double stale_seconds = 86400;
  uint32_t expect_gpus = 0;
};

// Without an answer from the driver, as during its upgrade, every GPU looks lost.
bool DriverAnswered(const v1::Environment& host);

// From a GPU's standard checks, newest first, back to its last pass. Their age is not considered.
v1::GpuHealth JudgeGpu(const v1::Device& gpu, std::span<const v1::CheckRecord> checks);

// Of each GPU that the host has or should have.
absl::StatusOr<std::vector<v1::GpuHealth>> JudgeGpus(const v1::Environment& host,
                                                     uint32_t expect_gpus, Store& store);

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

// `host` has the GPUs under the numbers that they have now.
absl::StatusOr<v1::GetStoredChecksResponse> ChooseStoredChecks(
    const v1::GetStoredChecksRequest& request, const v1::Environment& host, Store& store);

}  // namespace gpuferry
