#pragma once

#include <string>

#include "lib/base/files.h"

namespace gpuferry {

// A lock file shared by all of a host's gpuferry workers, whatever their user or container. It
// serialises their runs, and tells their CUDA contexts from other programs'. Locks end with the
// process.
class HostLock {
 public:
  static absl::StatusOr<HostLock> Open(const std::string& folder);
  // One that nobody shares, for simulated GPUs.
  static absl::StatusOr<HostLock> Private();

  bool TryLockForRun();
  void UnlockAfterRun();

  // Says that this process has a CUDA context on the GPU, from now until it exits.
  void RegisterContext(uint32_t gpu);
  void UnregisterContext(uint32_t gpu);
  // How many other workers have registered one.
  uint32_t OtherContexts(uint32_t gpu) const;

  // NVML's utilisation lags, so each worker records when it last loaded each GPU.
  void RecordActivity(uint32_t gpu);
  double SecondsSinceActivity(uint32_t gpu) const;

 private:
  explicit HostLock(Fd fd) : fd_(std::move(fd)) {}

  Fd fd_;
};

}  // namespace gpuferry
