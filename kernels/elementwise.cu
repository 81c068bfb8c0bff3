#include "kernels/grid.cuh"
#include "kernels/launch.h"

namespace gpuferry {
namespace {

constexpr unsigned kElementsPerThread = 4;

template <typename T>
__device__ __forceinline__ T Input(const KernelArgs& args, int which, uint64_t i) {
  return static_cast<const T*>(args.inputs[which])[i];
}

template <typename T>
struct Add {
  static __device__ T At(const KernelArgs& args, uint64_t i) {
    return Input<T>(args, 0, i) + Input<T>(args, 1, i);
  }
};

template <typename T>
struct Hypot {
  static __device__ T At(const KernelArgs& args, uint64_t i) {
    const T a = Input<T>(args, 0, i);
    const T b = Input<T>(args, 1, i);
    return sqrt(a * a + b * b);
  }
};

template <typename T>
struct Polar {
  static __device__ T At(const KernelArgs& args, uint64_t i) {
    const T r1 = Input<T>(args, 0, i);
    const T r2 = Input<T>(args, 2, i);
    const T angle = Input<T>(args, 1, i) - Input<T>(args, 3, i);
    return sqrt(r1 * r1 + r2 * r2 - 2 * r1 * r2 * cos(angle));
  }
};

// All of a thread's loads come before its stores, so that several are in flight.
template <template <typename> class Operation, typename T>
__global__ void Elementwise(KernelArgs args) {
  const uint64_t first = uint64_t{blockIdx.x} * kBlockThreads * kElementsPerThread + threadIdx.x;
  T results[kElementsPerThread];
#pragma unroll
  for (unsigned k = 0; k < kElementsPerThread; ++k) {
    const uint64_t i = first + k * kBlockThreads;
    results[k] = i < args.count ? Operation<T>::At(args, i) : T{};
  }
#pragma unroll
  for (unsigned k = 0; k < kElementsPerThread; ++k) {
    const uint64_t i = first + k * kBlockThreads;
    if (i < args.count) static_cast<T*>(args.output)[i] = results[k];
  }
}

template <template <typename> class Operation, typename T>
void Launch(const KernelArgs& args, cudaStream_t stream) {
  Elementwise<Operation, T>
      <<<BlocksFor(args.count, kBlockThreads * kElementsPerThread), kBlockThreads, 0, stream>>>(
          args);
}

}  // namespace

void LaunchAdd(const KernelArgs& args, cudaStream_t stream) {
  WithType(args.type, [&](auto zero) { Launch<Add, decltype(zero)>(args, stream); });
}

void LaunchHypot(const KernelArgs& args, cudaStream_t stream) {
  WithFloatType(args.type, [&](auto zero) { Launch<Hypot, decltype(zero)>(args, stream); });
}

void LaunchPolar(const KernelArgs& args, cudaStream_t stream) {
  WithFloatType(args.type, [&](auto zero) { Launch<Polar, decltype(zero)>(args, stream); });
}

}  // namespace gpuferry
