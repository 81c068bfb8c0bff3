#pragma once

#include <map>

#include "server/gpu/gpu.h"
#include "server/gpu/simulator/sim_host.h"

namespace gpuferry {

// One simulated GPU's allocations: what kind each address is, and where managed memory now lives.
class SimMemory {
 public:
  explicit SimMemory(SimHost& host) : host_(host) {}

  absl::StatusOr<Buffer> Allocate(MemoryKind kind, uint64_t bytes);
  Buffer Register(Span pageable);

  // Pageable for an address that the GPU does not know.
  MemoryKind KindAt(const void* address) const;

  // Moves managed memory to `side`, and returns how many bytes were not there yet.
  uint64_t Migrate(const void* address, uint64_t bytes, Side side);

 private:
  struct Region {
    uint64_t size;
    MemoryKind kind;
  };

  SimHost& host_;
  std::map<const std::byte*, Region> regions_;
  // The starts and ends of the managed ranges that are on the device.
  std::map<const std::byte*, const std::byte*> on_device_;
  uint64_t device_bytes_ = 0;
};

}  // namespace gpuferry
