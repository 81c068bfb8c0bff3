#include "server/machine/cuda_driver.h"

#include <absl/strings/str_join.h>
#include <dlfcn.h>

#include <cstdlib>

#include "lib/base/text.h"
#include "lib/model/errors.h"
#include "server/gpu/cuda/cuda_gpu.h"

namespace gpuferry {
namespace {

std::string UuidText(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<uint8_t>(uuid.bytes[i]));
  }
  return text;
}

// The file that the loader finds for the driver's library, or else just its name.
std::string DriverLibraryPath() {
  std::string path = "libcuda.so.1";
  if (void* library = dlopen(path.c_str(), RTLD_LAZY)) {
    if (Dl_info about{}; dladdr(dlsym(library, "cuInit"), &about) != 0) path = about.dli_fname;
    dlclose(library);
  }
  return path;
}

absl::Status StubLoaded() {
  return Failure(v1::ERROR_REASON_CUDA_UNUSABLE,
                 fmt::format("{} is the CUDA toolkit's stub, which is only for linking, and not "
                             "the NVIDIA driver",
                             Quoted(DriverLibraryPath())),
                 "take its folder out of LD_LIBRARY_PATH or ld.so.conf, or remove that link; a "
                 "container needs --gpus all for the real one");
}

// Starting CUDA and listing its GPUs concern no one GPU, so none is blamed.
absl::Status ListingStatus(cudaError_t error, std::string_view action) {
  absl::Status status = CudaStatus(error, action);
  const v1::ErrorReason reason = ReasonOf(status);
  if (reason != v1::ERROR_REASON_GPU_ERROR && reason != v1::ERROR_REASON_GPU_UNAVAILABLE)
    return status;
  return CudaUnusable(MessageOf(status),
                      "see whether nvidia-smi works, and look for NVRM errors in dmesg");
}

class LinkedCudaDriver final : public CudaDriver {
 public:
  CudaBuild build() const override { return {CUDART_VERSION, {GPUFERRY_ARCHITECTURES}}; }

  int DriverVersion() override {
    int version = 0;
    if (cudaDriverGetVersion(&version) == cudaSuccess && version > 0) return version;
    // The stub gives 0, as no driver does. It passes here, so that List() can name it.
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaErrorStubLibrary ? CUDART_VERSION : 0;
  }

  void ShowOnly(const std::vector<std::string>& uuids) override {
    setenv("CUDA_VISIBLE_DEVICES", absl::StrJoin(uuids, ",").c_str(), 1);
  }

  absl::StatusOr<std::vector<CudaDevice>> List() override {
    int count = 0;
    const cudaError_t error = cudaGetDeviceCount(&count);
    if (error == cudaErrorNoDevice) return std::vector<CudaDevice>();
    if (error == cudaErrorStubLibrary) return StubLoaded();
    RETURN_IF_ERROR(ListingStatus(error, "count the GPUs"));
    std::vector<CudaDevice> devices;
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      cudaDeviceProp about{};
      RETURN_IF_ERROR(ListingStatus(cudaGetDeviceProperties(&about, ordinal), "describe a GPU"));
      devices.push_back({.ordinal = ordinal,
                         .uuid = UuidText(about.uuid),
                         .name = about.name,
                         .pci_bus_id = fmt::format("{:04x}:{:02x}:{:02x}.0", about.pciDomainID,
                                                   about.pciBusID, about.pciDeviceID),
                         .memory_bytes = about.totalGlobalMem,
                         .capability = about.major * 10 + about.minor});
    }
    return devices;
  }

  absl::Status CreateContext(int ordinal) override {
    cudaError_t error = cudaSetDevice(ordinal);
    if (error == cudaSuccess) error = cudaFree(nullptr);
    absl::Status status = CudaStatus(error, "start on this GPU");
    int mode = cudaComputeModeDefault;
    if (error == cudaErrorDevicesUnavailable)
      cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, ordinal);
    if (mode == cudaComputeModeExclusiveProcess)
      return Failure(v1::ERROR_REASON_GPU_BUSY, MessageOf(status));
    return mode == cudaComputeModeProhibited ? ComputeProhibited() : status;
  }

  absl::StatusOr<std::unique_ptr<Gpu>> Open(int ordinal) override { return OpenCudaGpu(ordinal); }
};

}  // namespace

std::unique_ptr<CudaDriver> MakeCudaDriver() { return std::make_unique<LinkedCudaDriver>(); }

}  // namespace gpuferry
