#include "server/machine/cuda_driver.h"

#include <array>

#include "server/gpu/cuda/cuda_gpu.h"
#include "server/gpu/cuda/cuda_status.h"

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

class LinkedCudaDriver final : public CudaDriver {
 public:
  CudaBuild build() const override { return {CUDART_VERSION, {GPUFERRY_ARCHITECTURES}}; }

  int DriverVersion() override {
    int version = 0;
    return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
  }

  absl::StatusOr<std::vector<CudaDevice>> List() override {
    int count = 0;
    const cudaError_t error = cudaGetDeviceCount(&count);
    if (error == cudaErrorNoDevice) return std::vector<CudaDevice>();
    RETURN_IF_ERROR(CudaStatus(error, "count the GPUs"));
    std::vector<CudaDevice> devices;
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      cudaDeviceProp about{};
      RETURN_IF_ERROR(CudaStatus(cudaGetDeviceProperties(&about, ordinal), "describe a GPU"));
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

  absl::StatusOr<std::unique_ptr<Gpu>> Open(int ordinal) override { return OpenCudaGpu(ordinal); }
};

}  // namespace

std::unique_ptr<CudaDriver> MakeCudaDriver() { return std::make_unique<LinkedCudaDriver>(); }

}  // namespace gpuferry
