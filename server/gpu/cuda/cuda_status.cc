#include "lib/model/errors.h"
#include "server/gpu/cuda/cuda_gpu.h"

namespace gpuferry {

namespace {

// cudaErrorContained, which older toolkits have no name for.
constexpr int kContainedError = 226;

}  // namespace

absl::Status CudaStatus(cudaError_t error, std::string_view action) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();  // Clears it, or the next launch would report it again.
  const std::string message = fmt::format("CUDA could not {}: {} ({})", action,
                                          cudaGetErrorString(error), cudaGetErrorName(error));
  switch (static_cast<int>(error)) {
    case cudaErrorMemoryAllocation:
      return Failure(v1::ERROR_REASON_OUT_OF_RESOURCES, message);
    case cudaErrorNoDevice:
      return WithReason(absl::NotFoundError(message), v1::ERROR_REASON_CUDA_UNUSABLE);
    case cudaErrorDevicesUnavailable:
    case cudaErrorUnknown:
      return Failure(v1::ERROR_REASON_GPU_UNAVAILABLE, message,
                     "if no other process uses it, look for Xid errors in dmesg");
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return Failure(v1::ERROR_REASON_CUDA_UNUSABLE, message,
                     "rebuild with this GPU's compute capability in GPUFERRY_ARCHITECTURES");
    case cudaErrorSystemDriverMismatch:
      return Failure(v1::ERROR_REASON_CUDA_UNUSABLE, message,
                     "the driver was upgraded while its kernel module was loaded: reboot");
    case cudaErrorSystemNotReady:
      return Failure(v1::ERROR_REASON_CUDA_UNUSABLE, message,
                     "start nvidia-fabricmanager, which machines with NVSwitch need");
    // The GPU raised these while it ran. Any other error may be a wrong call of ours.
    case kContainedError:
    case cudaErrorECCUncorrectable:
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
      return Failure(v1::ERROR_REASON_GPU_ERROR, message);
    default:
      return Failure(v1::ERROR_REASON_INTERNAL, message);
  }
}

}  // namespace gpuferry
