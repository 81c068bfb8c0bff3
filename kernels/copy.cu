#include "kernels/grid.cuh"
#include "kernels/launch.h"

namespace gpuferry {
namespace {

constexpr unsigned kWarp = 32;
constexpr unsigned kLoadsInFlight = 4;

// ld.cv fetches a line of host memory again on every load, so the link is what gets measured.
template <CopySource kSource>
__device__ __forceinline__ uint4 Load(const uint4* address) {
  if (kSource == CopySource::kDevice) return *address;
  uint4 value;
  asm volatile("ld.global.cv.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "l"(address));
  return value;
}

// Thread `thread` of `threads` does its share: `vectors` 16-byte words, then the other bytes.
template <CopySource kSource>
__device__ __forceinline__ void CopyShare(void* to, const void* from, uint64_t bytes,
                                          uint64_t vectors, uint64_t thread, uint64_t threads) {
  auto* out = static_cast<uint4*>(to);
  const auto* in = static_cast<const uint4*>(from);
  uint64_t i = thread;
  for (; i + (kLoadsInFlight - 1) * threads < vectors; i += kLoadsInFlight * threads) {
    uint4 held[kLoadsInFlight];
#pragma unroll
    for (unsigned k = 0; k < kLoadsInFlight; ++k) held[k] = Load<kSource>(in + i + k * threads);
#pragma unroll
    for (unsigned k = 0; k < kLoadsInFlight; ++k) out[i + k * threads] = held[k];
  }
  for (; i < vectors; i += threads) out[i] = Load<kSource>(in + i);
  for (i = vectors * sizeof(uint4) + thread; i < bytes; i += threads) {
    static_cast<uint8_t*>(to)[i] = static_cast<const volatile uint8_t*>(from)[i];
  }
}

template <CopySource kSource>
__global__ void Copy(void* to, const void* from, uint64_t bytes, uint64_t vectors) {
  CopyShare<kSource>(to, from, bytes, vectors, ThreadIndex(), ThreadCount());
}

// Warps alternate direction in many short blocks. A block ends only when both directions have, so
// neither can run ahead and finish on an idle link.
__global__ void DuplexCopy(KernelArgs args, uint64_t vectors) {
  const uint64_t warp = ThreadIndex() / kWarp;
  const uint64_t thread = warp / 2 * kWarp + threadIdx.x % kWarp;
  if (warp % 2 == 0) {
    CopyShare<CopySource::kHost>(args.output, args.inputs[0], args.count, vectors, thread,
                                 ThreadCount() / 2);
  } else {
    CopyShare<CopySource::kDevice>(args.second_output, args.inputs[1], args.count, vectors, thread,
                                   ThreadCount() / 2);
  }
  __syncthreads();
}

}  // namespace

void LaunchCopy(const KernelArgs& args, CopySource source, int multiprocessors,
                cudaStream_t stream) {
  const uint64_t vectors =
      AlignedForVectors(args.output, args.inputs[0]) ? args.count / sizeof(uint4) : 0;
  const unsigned wanted = BlocksFor(args.count, kBlockThreads * sizeof(uint4));
  const unsigned resident = multiprocessors * 4;
  const unsigned blocks = wanted < resident ? wanted : resident;
  const auto kernel =
      source == CopySource::kHost ? Copy<CopySource::kHost> : Copy<CopySource::kDevice>;
  kernel<<<blocks, kBlockThreads, 0, stream>>>(args.output, args.inputs[0], args.count, vectors);
}

void LaunchDuplexCopy(const KernelArgs& args, cudaStream_t stream) {
  const bool aligned = AlignedForVectors(args.output, args.inputs[0]) &&
                       AlignedForVectors(args.second_output, args.inputs[1]);
  DuplexCopy<<<BlocksFor(args.count, kBlockThreads / 2 * sizeof(uint4)), kBlockThreads, 0,
               stream>>>(args, aligned ? args.count / sizeof(uint4) : 0);
}

}  // namespace gpuferry
