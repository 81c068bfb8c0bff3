#include <algorithm>

#include "lib/base/text.h"
#include "lib/model/errors.h"
#include "server/machine/cuda_driver.h"

namespace gpuferry {
absl::Status CudaUnusable(const std::string& message, std::string_view hint) {
  return Failure(v1::ERROR_REASON_CUDA_UNUSABLE, message, hint);
}

absl::Status ComputeProhibited() {
  return Failure(v1::ERROR_REASON_UNSUPPORTED,
                 "its compute mode is Prohibited, so no CUDA program can use it",
                 "if that is not meant, set another mode with nvidia-smi --compute-mode");
}

std::string CapabilityText(int capability) {
  return fmt::format("{}.{}", capability / 10, capability % 10);
}

std::string CudaVersionText(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

absl::Status CheckDriver(const CudaBuild& build, int driver_version) {
  if (driver_version == 0) {
    return CudaUnusable(
        "no NVIDIA driver is installed (libcuda.so.1 was not found)",
        "install your distribution's NVIDIA driver, give a container --gpus all, or "
        "try --simulate h100");
  }
  // Within a major version, an older driver runs a newer runtime's real code.
  if (driver_version / 1000 < build.runtime_version / 1000) {
    return CudaUnusable(
        fmt::format(
            "the NVIDIA driver is too old: it supports CUDA {}, and this gpuferry was built "
            "with CUDA {}",
            CudaVersionText(driver_version), CudaVersionText(build.runtime_version)),
        "upgrade the driver, or use a build made with CUDA 11.8");
  }
  return absl::OkStatus();
}

absl::Status CheckCodeFor(const CudaBuild& build, int capability, int driver_version) {
  const auto runs = [&](int built) { return built / 10 == capability / 10 && built <= capability; };
  const bool has_ptx = capability >= build.architectures.back();
  if (std::ranges::any_of(build.architectures, runs) ||
      (has_ptx && driver_version >= build.runtime_version))
    return absl::OkStatus();
  std::vector<std::string> built;
  std::ranges::transform(build.architectures, std::back_inserter(built), CapabilityText);
  const std::string message =
      fmt::format("this gpuferry has no code for compute capability {}, only for {}",
                  CapabilityText(capability), ListInWords(built));
  const std::string rebuild = fmt::format("rebuild with GPUFERRY_ARCHITECTURES={}", capability);
  if (has_ptx) {
    return CudaUnusable(fmt::format("{}, and a driver for CUDA {} cannot compile its PTX", message,
                                    CudaVersionText(driver_version)),
                        fmt::format("upgrade the driver to one for CUDA {}, or {}",
                                    CudaVersionText(build.runtime_version), rebuild));
  }
  // CUDA 12 dropped Kepler, and CUDA 13 everything before Turing.
  if (capability < 50) return CudaUnusable(message, rebuild + " and CUDA 11");
  if (capability < 75) return CudaUnusable(message, rebuild + " and CUDA 12 or older");
  return CudaUnusable(message, rebuild);
}

}  // namespace gpuferry
