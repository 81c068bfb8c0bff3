#include "server/gpu/cuda/diagnosis.h"

#include <algorithm>

#include "common/base/text.h"

namespace gpuferry {
namespace {

constexpr absl::StatusCode kUnusable = absl::StatusCode::kFailedPrecondition;

std::string CapabilityText(int capability) {
  return fmt::format("{}.{}", capability / 10, capability % 10);
}

}  // namespace

std::string CudaVersionText(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

absl::Status NoCudaInBuild() {
  return Error(kUnusable,
               "this gpuferry was built without CUDA\nhint: rebuild with nvcc installed, as "
               "scripts/run.sh does, or try --simulate h100");
}

absl::Status NoGpuFound() {
  return Error(kUnusable,
               "the NVIDIA driver is installed but finds no GPU\nhint: see whether nvidia-smi "
               "lists one; a container needs --gpus all");
}

absl::Status CheckDriver(const CudaBuild& build, int driver_version) {
  if (driver_version == 0) {
    return Error(
        kUnusable,
        "no NVIDIA driver is installed (libcuda.so.1 was not found)\nhint: install your "
        "distribution's NVIDIA driver, give a container --gpus all, or try --simulate h100");
  }
  // Within a major version, an older driver runs a newer runtime's real code.
  if (driver_version / 1000 < build.runtime_version / 1000) {
    return Error(kUnusable,
                 "the NVIDIA driver is too old: it supports CUDA {}, and this gpuferry was built "
                 "with CUDA {}\nhint: upgrade the driver, or use a build made with CUDA 11.8",
                 CudaVersionText(driver_version), CudaVersionText(build.runtime_version));
  }
  return absl::OkStatus();
}

absl::Status CheckCodeFor(const CudaBuild& build, int capability, int driver_version) {
  const auto runs = [&](int built) { return built / 10 == capability / 10 && built <= capability; };
  const bool compiles_ptx =
      capability >= build.architectures.back() && driver_version >= build.runtime_version;
  if (compiles_ptx || std::ranges::any_of(build.architectures, runs)) return absl::OkStatus();
  std::vector<std::string> built;
  std::ranges::transform(build.architectures, std::back_inserter(built), CapabilityText);
  return Error(kUnusable,
               "this gpuferry has no code for compute capability {}, only for {}\nhint: rebuild "
               "with GPUFERRY_ARCHITECTURES={}; a K80 needs CUDA 11, and a V100 CUDA 12 or older",
               CapabilityText(capability), ListInWords(built), capability);
}

}  // namespace gpuferry
