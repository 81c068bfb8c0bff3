// The CUDA runtime, before any context exists.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/gpu/gpu.h"

namespace gpuferry {

// Versions are as CUDA gives them: 11080 is 11.8. Compute capabilities too: 37 is 3.7.
struct CudaBuild {
  int runtime_version = 0;
  // Ascending. There is real code for each, and PTX for the last.
  std::vector<int> architectures;
};

struct CudaDevice {
  int ordinal = 0;
  std::string uuid;
  std::string name;
  std::string pci_bus_id;
  uint64_t memory_bytes = 0;
  int capability = 0;
};

class CudaDriver {
 public:
  virtual ~CudaDriver() = default;

  virtual CudaBuild build() const = 0;
  // The newest CUDA that the installed driver supports, or 0 if there is no driver.
  virtual int DriverVersion() = 0;
  // The GPUs that CUDA_VISIBLE_DEVICES leaves, in CUDA's order. Creates no context.
  virtual absl::StatusOr<std::vector<CudaDevice>> List() = 0;
  virtual absl::StatusOr<std::unique_ptr<Gpu>> Open(int ordinal) = 0;
};

// Null in a build without CUDA.
std::unique_ptr<CudaDriver> MakeCudaDriver();

}  // namespace gpuferry
