// Why CUDA cannot be used, told apart where CUDA itself gives one message for several causes.
#pragma once

#include <string>

#include "server/machine/cuda_driver.h"

namespace gpuferry {

// "13.0" for 13000.
std::string CudaVersionText(int version);

absl::Status NoCudaInBuild();
absl::Status NoGpuFound();
// NVML counts it, and cannot reach it.
absl::Status GpuLost();
// It is on the PCI bus, and NVML does not count it.
absl::Status GpuNotListed();
// By CUDA_VISIBLE_DEVICES.
absl::Status GpuHidden();
// By a cgroup or a container.
absl::Status GpuForbidden();
absl::Status ComputeProhibited();
absl::Status NoMigInstance();
// `uuid` is what CUDA_VISIBLE_DEVICES would have to be.
absl::Status HiddenByMig(std::string_view uuid);
// `mask` is CUDA_VISIBLE_DEVICES.
absl::Status AllGpusHidden(std::string_view mask);

// `driver_version` is as CudaDriver::DriverVersion gives it.
absl::Status CheckDriver(const CudaBuild& build, int driver_version);

// Whether the build has code that a GPU of this compute capability can run.
absl::Status CheckCodeFor(const CudaBuild& build, int capability, int driver_version);

}  // namespace gpuferry
