// A whole machine as the worker sees it: real hardware, or the simulator.
#pragma once

#include <optional>
#include <string>

#include "gpuferry/worker/v1/worker.pb.h"
#include "server/gpu/gpu.h"
#include "server/gpu/host.h"

namespace gpuferry {

class Machine {
 public:
  virtual ~Machine() = default;

  // Describes the host and its GPUs without creating a CUDA context.
  virtual worker::v1::Inventory Probe() = 0;

  // Takes the host-wide run lock; false if another daemon's run has it. `ordinal` counts this
  // daemon's runs.
  virtual absl::StatusOr<bool> TryBeginRun(uint64_t ordinal) = 0;
  virtual void EndRun() = 0;

  // What else is using the GPU, in words. Unlike the rest, this may be called from a second thread.
  virtual std::optional<std::string> OtherUse(const v1::Device& device) = 0;

  // Opens the GPU if it is not open, binds the calling thread to its NUMA node, and fills in
  // `device`.
  virtual absl::StatusOr<Gpu*> Open(v1::Device& device) = 0;
  // Valid after Open.
  virtual Host& host() = 0;

  // Adds the link's present state to `device`. It means something only under load.
  virtual void ReadLink(v1::Device& device) = 0;
};

}  // namespace gpuferry
