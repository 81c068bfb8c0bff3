#pragma once

#include <memory>

#include "server/gpu/gpu.h"

namespace gpuferry {

// Creates the context on the GPU that CUDA numbers `ordinal`.
absl::StatusOr<std::unique_ptr<Gpu>> OpenCudaGpu(int ordinal);

}  // namespace gpuferry
