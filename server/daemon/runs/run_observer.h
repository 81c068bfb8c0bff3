#pragma once

#include <array>
#include <string>

#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

// Why a worker had to be replaced.
enum class WorkerLoss { kCrash, kHang, kCancel, kCudaError };
inline constexpr std::array kWorkerLosses = {WorkerLoss::kCrash, WorkerLoss::kHang,
                                             WorkerLoss::kCancel, WorkerLoss::kCudaError};

// As logs and metric labels spell it.
inline std::string NameOf(WorkerLoss loss) {
  return std::array{"crash", "hang", "cancel", "cuda-error"}.at(static_cast<size_t>(loss));
}

// Told what the daemon's runs do, from any thread. It must not call back into what calls it.
class RunObserver {
 public:
  virtual ~RunObserver() = default;
  virtual void OnQueue(size_t waiting, bool running) = 0;
  virtual void OnRunEnded(const v1::RunSpec& spec, const v1::Ended& ended, double seconds) = 0;
  virtual void OnWorkerLost(WorkerLoss loss) = 0;
};

}  // namespace gpuferry
