#include "kernels/grid.cuh"
#include "kernels/launch.h"

namespace gpuferry {
namespace {

constexpr unsigned kPerThread = SyntheticTile::kElements / kBlockThreads;

// Each round maps x to 3 - x, exactly. `factor` and `offset` are arguments so that the compiler
// cannot see that, and has to do the arithmetic.
template <typename T>
__global__ void Synthetic(KernelArgs args, T factor, T offset) {
  __shared__ SyntheticTile in;
  __shared__ SyntheticTile out;
  __shared__ unsigned checksum;
  if (threadIdx.x == 0) {
    in = SyntheticTile::Of(args.count, blockIdx.x, gridDim.x);
    out = SyntheticTile::Of(args.output_count, blockIdx.x, gridDim.x);
    checksum = 0;
  }
  __syncthreads();

  const T* input = static_cast<const T*>(args.inputs[0]) + in.first;
  T values[kPerThread];
#pragma unroll
  for (unsigned k = 0; k < kPerThread; ++k) {
    const unsigned i = k * kBlockThreads + threadIdx.x;
    values[k] = i < in.size ? input[i] : T{1};
  }
  for (uint32_t read = 1; read < args.reads; ++read) {
#pragma unroll
    for (unsigned k = 0; k < kPerThread; ++k) {
      const unsigned i = k * kBlockThreads + threadIdx.x;
      if (i < in.size) values[k] = const_cast<const volatile T*>(input)[i];
    }
  }
#pragma unroll 8
  for (uint32_t round = 0; round < args.rounds; ++round) {
#pragma unroll
    for (unsigned k = 0; k < kPerThread; ++k) values[k] = values[k] * factor + offset;
  }

  unsigned sum = 0;
#pragma unroll
  for (unsigned k = 0; k < kPerThread; ++k) sum += static_cast<int>(values[k] * 1021);
  for (int lane = 16; lane > 0; lane /= 2) sum += __shfl_down_sync(0xFFFFFFFFU, sum, lane);
  if (threadIdx.x % 32 == 0) atomicAdd(&checksum, sum);
  __syncthreads();

#pragma unroll
  for (unsigned k = 0; k < kPerThread; ++k) {
    const unsigned i = k * kBlockThreads + threadIdx.x;
    if (i < out.size)
      static_cast<T*>(args.output)[out.first + i] = values[k] + static_cast<T>(checksum % 251);
  }
}

template <typename T>
void Launch(const KernelArgs& args, cudaStream_t stream) {
  Synthetic<<<BlocksFor(SyntheticTile::Count(args), 1), kBlockThreads, 0, stream>>>(args, T{-1},
                                                                                    T{3});
}

}  // namespace

void LaunchSynthetic(const KernelArgs& args, cudaStream_t stream) {
  WithType(args.type, [&](auto zero) { Launch<decltype(zero)>(args, stream); });
}

}  // namespace gpuferry
