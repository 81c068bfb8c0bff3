// When one GPU is unfit, and when it is fit again.
#pragma once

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

}  // namespace gpuferry
