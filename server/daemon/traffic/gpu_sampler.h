#pragma once

#include <cmath>

#include "lib/base/clock.h"
#include "server/daemon/runs/worker_process.h"
#include "server/daemon/traffic/samples.h"

namespace gpuferry {

// Starts and watches the process that samples one GPU, and keeps what it sends. No call waits for
// that process. For one thread.
class GpuSampler {
 public:
  GpuSampler(WorkerLauncher launch, const Clock& clock)
      : launch_(std::move(launch)), clock_(clock) {}

  // Does nothing while the last process is still there, even if that is stuck in the driver.
  void Start(const v1::Device& device);
  // Takes in what has come, and gives up on a process that has long been silent.
  void Poll();
  // Ends the process, and forgets whether the GPU was in use.
  void Stop();

  const GpuSamples& samples() const { return samples_; }
  bool running() const { return process_ != nullptr && !killed_; }
  // When `samples()` was last brought up to date.
  double known_at() const { return known_at_; }
  // The earliest time at which looking again costs the host little.
  double next_look() const { return next_look_; }

 private:
  void End(GpuSamples::Use use);

  WorkerLauncher launch_;
  const Clock& clock_;
  std::unique_ptr<WorkerProcess> process_;
  bool killed_ = false;
  // Whether this process has sent anything.
  bool heard_ = false;
  double started_at_ = 0;
  double known_at_ = -INFINITY;
  double next_look_ = -INFINITY;
  GpuSamples samples_;
};

}  // namespace gpuferry
