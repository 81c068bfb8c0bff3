#pragma once

#include <chrono>
#include <memory>

#include "server/machine/cuda_driver.h"
#include "server/machine/machine.h"

namespace gpuferry {

struct RealMachineOptions {
  std::string nvml_library = "libnvidia-ml.so.1";
  std::chrono::milliseconds nvml_timeout{3000};
  // Writable by all, and the same for a service with a private /tmp.
  std::string lock_folder = "/dev/shm";
  // Goes before /proc and /sys.
  std::string root;
  // Whether CUDA starts at once, beside the rest of the start-up. That creates no context.
  bool start_cuda = false;
};

// `cuda` is null in a build without CUDA.
std::unique_ptr<Machine> MakeRealMachine(std::unique_ptr<CudaDriver> cuda,
                                         const RealMachineOptions& options);
// One that only reads NVML and files. It cannot be probed, or open a GPU.
std::unique_ptr<Machine> MakePassiveMachine(const RealMachineOptions& options);

}  // namespace gpuferry
