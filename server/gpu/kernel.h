#pragma once

#include <cstddef>
#include <optional>

#include "kernels/args.h"

namespace gpuferry {

// What one call asks of the machine.
struct KernelCost {
  // Bytes in each input and in each output.
  uint64_t input_bytes = 0;
  uint64_t output_bytes = 0;
  // How often each input is fetched, beyond what a block keeps for itself.
  double reads = 1;
  double operations = 0;
};

// A CUDA kernel and its CPU version. That is the reference for verification, the CPU side of
// offload comparisons, and what the simulator runs.
struct Kernel {
  KernelId id;
  KernelCost (*cost)(const KernelArgs& args);
  // The CPU version's work comes in independent items, so that threads can share it.
  uint64_t (*items)(const KernelArgs& args);
  void (*run_on_cpu)(const KernelArgs& args, uint64_t first_item, uint64_t end_item);
};

// The usual ways to count items.
inline uint64_t ElementsOf(const KernelArgs& args) { return args.count; }
inline uint64_t RowsOf(const KernelArgs& args) { return args.rows; }

// Kernels over plain bytes; `count` is their number.
extern const Kernel kCopyKernel;
// As kCopyKernel, but every read crosses the link, whatever the GPU has cached.
extern const Kernel kCopyFromHostKernel;
// Host inputs[0] to device output, and device inputs[1] to host second_output.
extern const Kernel kDuplexCopyKernel;
// Each byte b becomes 5b + 1. The output may be the input.
extern const Kernel kTransformKernel;
// Pieces at `offsets` in host memory to one range on the device, and back.
extern const Kernel kGatherKernel;
extern const Kernel kScatterKernel;
// Touches no data, and lasts `nanoseconds`.
extern const Kernel kSpinKernel;

// The CPU's versions of Gpu::Fill and Gpu::FindWrongByte. `first` is a multiple of 8.
void FillOnHost(std::byte* data, uint64_t first, uint64_t end, Pattern pattern);
std::optional<uint64_t> FindWrongByteOnHost(const std::byte* data, uint64_t first, uint64_t end,
                                            Pattern pattern);

}  // namespace gpuferry

// Compiles a function for several instruction sets, and picks the best when the program loads.
#if defined(__x86_64__) && !defined(__clang__) && !defined(_GLIBCXX_TSAN)
#define GPUFERRY_VECTORISED \
  __attribute__((flatten, target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define GPUFERRY_VECTORISED
#endif
