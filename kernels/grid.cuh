// Indexing for kernels that stride over their data. Indices are 64 bits wide throughout.
#pragma once

#include "kernels/args.h"

namespace gpuferry {

inline constexpr unsigned kBlockThreads = 256;

inline unsigned BlocksFor(uint64_t items, uint64_t items_per_block) {
  constexpr uint64_t kMostBlocks = (uint64_t{1} << 31) - 1;
  const uint64_t blocks = CeilDiv(items, items_per_block);
  return static_cast<unsigned>(blocks == 0 ? 1 : blocks < kMostBlocks ? blocks : kMostBlocks);
}

__device__ __forceinline__ uint64_t ThreadIndex() {
  return uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ __forceinline__ uint64_t ThreadCount() { return uint64_t{gridDim.x} * blockDim.x; }

inline bool AlignedForVectors(const void* a, const void* b) {
  return (reinterpret_cast<uintptr_t>(a) | reinterpret_cast<uintptr_t>(b)) % sizeof(uint4) == 0;
}

}  // namespace gpuferry
