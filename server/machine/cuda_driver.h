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
  // Sets CUDA_VISIBLE_DEVICES. CUDA reads it once, so call this before anything else here.
  virtual void ShowOnly(const std::vector<std::string>& uuids) = 0;
  // The GPUs that CUDA_VISIBLE_DEVICES leaves, in CUDA's order. Creates no context.
  virtual absl::StatusOr<std::vector<CudaDevice>> List() = 0;
  // The slow part of opening a GPU. It may run on another thread, beside work on other GPUs.
  virtual absl::Status CreateContext(int ordinal) = 0;
  // After CreateContext.
  virtual absl::StatusOr<std::unique_ptr<Gpu>> Open(int ordinal) = 0;
};

// Null in a build without CUDA.
std::unique_ptr<CudaDriver> MakeCudaDriver();

// "13.0" for 13000, and "3.7" for 37.
std::string CudaVersionText(int version);
std::string CapabilityText(int capability);

absl::Status CudaUnusable(const std::string& message, std::string_view hint);
absl::Status ComputeProhibited();
// These two tell apart causes for which CUDA has one error. `driver_version` is DriverVersion's.
absl::Status CheckDriver(const CudaBuild& build, int driver_version);
// Whether the build has code that a GPU of this compute capability can run.
absl::Status CheckCodeFor(const CudaBuild& build, int capability, int driver_version);

}  // namespace gpuferry
