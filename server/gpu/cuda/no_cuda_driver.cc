#include "server/machine/cuda_driver.h"

namespace gpuferry {

std::unique_ptr<CudaDriver> MakeCudaDriver() { return nullptr; }

}  // namespace gpuferry
