#pragma once

#include "lib/base/clock.h"
#include "server/daemon/runs/run_queue.h"
#include "server/daemon/traffic/samples.h"

namespace gpuferry {

// Puts a link that is narrower under a job than at its last good check into the GPU's health
// record, and has the GPU checked once it is idle. For one thread.
class NarrowLinks {
 public:
  // Without a `queue`, no check follows.
  NarrowLinks(bool simulated, Store& store, RunQueue* queue, const Clock& clock)
      : simulated_(simulated), store_(store), queue_(queue), clock_(clock) {}

  void OnSamples(const v1::Device& device, const GpuSamples& samples);
  void OnIdle(const v1::Device& device);

 private:
  const bool simulated_;
  Store& store_;
  RunQueue* queue_;
  const Clock& clock_;
  // By UUID: when a check was last asked for.
  std::map<std::string, double> asked_at_;
};

}  // namespace gpuferry
