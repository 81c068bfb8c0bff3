#include "server/machine/diagnosis.h"

#include <algorithm>

#include "lib/base/text.h"
#include "lib/model/errors.h"

namespace gpuferry {
namespace {

absl::Status Unusable(const std::string& message, std::string_view hint) {
  return Failure(v1::ERROR_REASON_CUDA_UNUSABLE, message, hint);
}

std::string CapabilityText(int capability) {
  return fmt::format("{}.{}", capability / 10, capability % 10);
}

}  // namespace

std::string CudaVersionText(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

absl::Status NoCudaInBuild() {
  return Unusable("this gpuferry was built without CUDA",
                  "rebuild with nvcc installed, as scripts/run.sh does, or try --simulate h100");
}

absl::Status NoGpuFound() {
  return Unusable("the NVIDIA driver is installed but finds no GPU",
                  "see whether nvidia-smi lists one; a container needs --gpus all");
}

absl::Status GpuLost() {
  return Failure(v1::ERROR_REASON_GPU_LOST, "the driver cannot reach this GPU",
                 "look for Xid errors in dmesg; it may have fallen off the bus");
}

absl::Status GpuNotListed() {
  return Failure(v1::ERROR_REASON_GPU_LOST, "it is on the PCI bus, but the driver does not list it",
                 "look for RmInitAdapter and Xid errors in dmesg; a power cycle may bring it back");
}

absl::Status GpuHidden() {
  return Failure(v1::ERROR_REASON_GPU_HIDDEN, "CUDA cannot see this GPU",
                 "add it to the daemon's CUDA_VISIBLE_DEVICES, or unset that");
}

absl::Status GpuForbidden() {
  return Failure(v1::ERROR_REASON_GPU_HIDDEN, "a cgroup or a container hides this GPU",
                 "to measure it, give the daemon access to its /dev/nvidia file");
}

absl::Status ComputeProhibited() {
  return Unusable("its compute mode is Prohibited, so no CUDA program can use it",
                  "if that is not meant, set another mode with nvidia-smi --compute-mode");
}

absl::Status NoMigInstance() {
  return Unusable("it is in MIG mode, and has no instance that the daemon can use",
                  "create one with nvidia-smi mig, or turn MIG off");
}

absl::Status HiddenByMig(std::string_view uuid) {
  return Unusable(
      "a GPU of this host is in MIG mode, and CUDA then shows one instance and nothing else (from "
      "driver 570 on, one for each GPU)",
      fmt::format("check it on its own: CUDA_VISIBLE_DEVICES={} gpuferry --local check", uuid));
}

absl::Status AllGpusHidden(std::string_view mask) {
  return Unusable(fmt::format("CUDA_VISIBLE_DEVICES is {}, which leaves no GPU", Quoted(mask)),
                  "unset it for the daemon");
}

absl::Status CheckDriver(const CudaBuild& build, int driver_version) {
  if (driver_version == 0) {
    return Unusable("no NVIDIA driver is installed (libcuda.so.1 was not found)",
                    "install your distribution's NVIDIA driver, give a container --gpus all, or "
                    "try --simulate h100");
  }
  // Within a major version, an older driver runs a newer runtime's real code.
  if (driver_version / 1000 < build.runtime_version / 1000) {
    return Unusable(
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
    return Unusable(fmt::format("{}, and a driver for CUDA {} cannot compile its PTX", message,
                                CudaVersionText(driver_version)),
                    fmt::format("upgrade the driver to one for CUDA {}, or {}",
                                CudaVersionText(build.runtime_version), rebuild));
  }
  // CUDA 12 dropped Kepler, and CUDA 13 everything before Turing.
  if (capability < 50) return Unusable(message, rebuild + " and CUDA 11");
  if (capability < 75) return Unusable(message, rebuild + " and CUDA 12 or older");
  return Unusable(message, rebuild);
}

}  // namespace gpuferry
