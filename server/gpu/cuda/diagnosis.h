// Why CUDA cannot be used, told apart where CUDA itself gives one message for several causes.
#pragma once

#include <string>

#include "server/gpu/cuda/cuda_driver.h"

namespace gpuferry {

// "13.0" for 13000.
std::string CudaVersionText(int version);

absl::Status NoCudaInBuild();
absl::Status NoGpuFound();
absl::Status GpuHidden();
// `mask` is CUDA_VISIBLE_DEVICES.
absl::Status AllGpusHidden(std::string_view mask);

// `driver_version` is as CudaDriver::DriverVersion gives it.
absl::Status CheckDriver(const CudaBuild& build, int driver_version);

// Whether the build has code that a GPU of this compute capability can run.
absl::Status CheckCodeFor(const CudaBuild& build, int capability, int driver_version);

}  // namespace gpuferry
