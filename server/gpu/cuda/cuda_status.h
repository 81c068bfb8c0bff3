#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "lib/base/status.h"

namespace gpuferry {

// Running out of memory is RESOURCE_EXHAUSTED, and leaves CUDA usable. INTERNAL may be sticky.
absl::Status CudaStatus(cudaError_t error, std::string_view action);

}  // namespace gpuferry
