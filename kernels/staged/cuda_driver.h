// The few calls that have to go to the driver. The runtime's own would make a context on GPU 0, and
// could not put back the context that a thread had. Each throws a StagedError if it fails.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <stdexcept>
#include <string>

#include "gpuferry_staged.h"

namespace gpuferry {

struct StagedError : std::runtime_error {
  StagedError(gpuferry_staged_status kind, const std::string& message)
      : std::runtime_error(message), status(kind) {}
  gpuferry_staged_status status;
};

// Comes before the rest. It takes no lock in a forked child, where any may be held for ever.
void InitDriver();

// The allocation that holds an address. All zeros for pageable memory.
struct PointerAttributes {
  unsigned memory_type = 0;
  unsigned managed = 0;
  int ordinal = 0;
  // Null for memory from a pool or from cuMemMap, which belongs to no context.
  CUcontext context = nullptr;
  // No other allocation of this process ever has the same.
  uint64_t buffer_id = 0;
  CUdeviceptr start = 0;
  size_t size = 0;
};

PointerAttributes AttributesOf(const void* address);

// Makes a GPU's primary context the thread's current one, for as long as it lives.
class PrimaryContext {
 public:
  explicit PrimaryContext(int ordinal);
  ~PrimaryContext();
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;

  CUcontext get() const { return context_; }

 private:
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
};

}  // namespace gpuferry
