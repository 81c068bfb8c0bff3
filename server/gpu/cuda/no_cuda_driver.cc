#include "server/gpu/cuda/cuda_driver.h"

namespace gpuferry {

std::unique_ptr<CudaDriver> MakeCudaDriver() { return nullptr; }

}  // namespace gpuferry
