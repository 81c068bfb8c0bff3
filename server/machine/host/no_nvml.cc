// For a build without CUDA and without nvml.h, which only simulates.

#include "server/machine/host/nvml.h"

namespace gpuferry {

std::unique_ptr<Nvml> LoadNvml(const std::string& /*library*/,
                               std::chrono::milliseconds /*timeout*/) {
  return std::make_unique<Nvml>();
}

}  // namespace gpuferry
