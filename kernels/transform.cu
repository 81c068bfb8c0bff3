#include "kernels/grid.cuh"
#include "kernels/launch.h"

namespace gpuferry {
namespace {

// 5b + 1 in each of four bytes, with no carry between them.
__device__ __forceinline__ unsigned TransformBytes(unsigned word) {
  return __vadd4(__vadd4((word << 2) & 0xFCFCFCFCU, word), 0x01010101U);
}

// `to` may be `from`.
__global__ void Transform(void* to, const void* from, uint64_t bytes, uint64_t vectors) {
  for (uint64_t i = ThreadIndex(); i < vectors; i += ThreadCount()) {
    const uint4 in = static_cast<const uint4*>(from)[i];
    static_cast<uint4*>(to)[i] = make_uint4(TransformBytes(in.x), TransformBytes(in.y),
                                            TransformBytes(in.z), TransformBytes(in.w));
  }
  for (uint64_t i = vectors * sizeof(uint4) + ThreadIndex(); i < bytes; i += ThreadCount()) {
    static_cast<uint8_t*>(to)[i] =
        static_cast<uint8_t>(static_cast<const uint8_t*>(from)[i] * 5 + 1);
  }
}

}  // namespace

void LaunchTransform(const KernelArgs& args, cudaStream_t stream) {
  const uint64_t vectors =
      AlignedForVectors(args.output, args.inputs[0]) ? args.count / sizeof(uint4) : 0;
  Transform<<<BlocksFor(args.count, kBlockThreads * sizeof(uint4)), kBlockThreads, 0, stream>>>(
      args.output, args.inputs[0], args.count, vectors);
}

}  // namespace gpuferry
