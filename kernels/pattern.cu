#include "kernels/grid.cuh"
#include "kernels/launch.h"

namespace gpuferry {
namespace {

constexpr uint64_t kBytesPerBlock = kBlockThreads * sizeof(uint64_t) * 8;

__global__ void Fill(void* data, uint64_t bytes, Pattern pattern) {
  for (uint64_t i = ThreadIndex(); i < bytes / 8; i += ThreadCount()) {
    static_cast<uint64_t*>(data)[i] = pattern.Word(i);
  }
  const uint64_t tail = bytes / 8 * 8 + ThreadIndex();
  if (tail < bytes) static_cast<uint8_t*>(data)[tail] = pattern.Byte(tail);
}

__global__ void Check(const void* data, uint64_t bytes, Pattern pattern,
                      unsigned long long* first_wrong) {
  for (uint64_t i = ThreadIndex(); i < bytes / 8; i += ThreadCount()) {
    const uint64_t difference = static_cast<const uint64_t*>(data)[i] ^ pattern.Word(i);
    if (difference != 0) {
      atomicMin(first_wrong, i * 8 + (__ffsll(static_cast<long long>(difference)) - 1) / 8);
      break;
    }
  }
  const uint64_t tail = bytes / 8 * 8 + ThreadIndex();
  if (tail < bytes && static_cast<const uint8_t*>(data)[tail] != pattern.Byte(tail)) {
    atomicMin(first_wrong, tail);
  }
}

}  // namespace

void LaunchFill(void* data, uint64_t bytes, Pattern pattern, cudaStream_t stream) {
  Fill<<<BlocksFor(bytes, kBytesPerBlock), kBlockThreads, 0, stream>>>(data, bytes, pattern);
}

void LaunchCheck(const void* data, uint64_t bytes, Pattern pattern, unsigned long long* first_wrong,
                 cudaStream_t stream) {
  Check<<<BlocksFor(bytes, kBytesPerBlock), kBlockThreads, 0, stream>>>(data, bytes, pattern,
                                                                        first_wrong);
}

}  // namespace gpuferry
