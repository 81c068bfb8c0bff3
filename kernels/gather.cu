#include "kernels/grid.cuh"
#include "kernels/launch.h"

namespace gpuferry {
namespace {

// Each thread moves one word. ld.cv keeps a GPU cache from serving host memory.
template <typename Word, bool kGather>
__global__ void MovePieces(Word* to, const Word* from, const uint64_t* offsets, uint64_t words,
                           uint64_t words_a_piece) {
  for (uint64_t i = ThreadIndex(); i < words; i += ThreadCount()) {
    const uint64_t apart = offsets[i / words_a_piece] / sizeof(Word) + i % words_a_piece;
    to[kGather ? i : apart] = kGather ? __ldcv(from + apart) : from[i];
  }
}

template <typename Word, bool kGather>
void LaunchWith(const KernelArgs& args, cudaStream_t stream) {
  const uint64_t words = args.count / sizeof(Word);
  MovePieces<Word, kGather><<<BlocksFor(words, kBlockThreads), kBlockThreads, 0, stream>>>(
      static_cast<Word*>(args.output), static_cast<const Word*>(args.inputs[0]), args.offsets,
      words, args.columns / sizeof(Word));
}

template <bool kGather>
void Launch(const KernelArgs& args, cudaStream_t stream) {
  if (args.columns % sizeof(uint4) == 0) return LaunchWith<uint4, kGather>(args, stream);
  if (args.columns % sizeof(unsigned) == 0) return LaunchWith<unsigned, kGather>(args, stream);
  LaunchWith<unsigned char, kGather>(args, stream);
}

}  // namespace

void LaunchGather(const KernelArgs& args, cudaStream_t stream) { Launch<true>(args, stream); }
void LaunchScatter(const KernelArgs& args, cudaStream_t stream) { Launch<false>(args, stream); }

}  // namespace gpuferry
