#include "server/gpu/cuda/cuda_status.h"

namespace gpuferry {

absl::Status CudaStatus(cudaError_t error, std::string_view action) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();  // Or the next launch would be blamed for it.
  const auto status = [&](absl::StatusCode code) {
    return Error(code, "CUDA could not {}: {} ({})", action, cudaGetErrorString(error),
                 cudaGetErrorName(error));
  };
  switch (error) {
    case cudaErrorMemoryAllocation:
      return status(absl::StatusCode::kResourceExhausted);
    case cudaErrorNoDevice:
      return status(absl::StatusCode::kNotFound);
    case cudaErrorDevicesUnavailable:
      return status(absl::StatusCode::kUnavailable);
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return WithHint(status(absl::StatusCode::kFailedPrecondition),
                      "rebuild with this GPU's compute capability in GPUFERRY_ARCHITECTURES");
    case cudaErrorSystemDriverMismatch:
      return WithHint(status(absl::StatusCode::kFailedPrecondition),
                      "the driver was upgraded while its kernel module was loaded: reboot");
    case cudaErrorSystemNotReady:
      return WithHint(status(absl::StatusCode::kFailedPrecondition),
                      "start nvidia-fabricmanager, which machines with NVSwitch need");
    default:
      return status(absl::StatusCode::kInternal);
  }
}

}  // namespace gpuferry
