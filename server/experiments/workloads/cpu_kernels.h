// The workloads' kernels, each with its CPU version.
#pragma once

#include "server/gpu/kernel.h"

namespace gpuferry {

extern const Kernel kAddKernel;
extern const Kernel kHypotKernel;
extern const Kernel kPolarKernel;
extern const Kernel kMatmulKernel;
extern const Kernel kHeatKernel;
extern const Kernel kSyntheticKernel;

inline uint64_t SizeOf(ElementType type) {
  return WithType(type, [](auto zero) { return uint64_t{sizeof zero}; });
}

// The cost of a kernel that does `operations` for each output element.
inline KernelCost CostOf(const KernelArgs& args, double operations, double reads = 1) {
  return {.input_bytes = args.count * SizeOf(args.type),
          .output_bytes = args.output_count * SizeOf(args.type),
          .reads = reads,
          .operations = operations * static_cast<double>(args.output_count)};
}

template <typename T>
const T* InputOf(const KernelArgs& args, int which) {
  return static_cast<const T*>(args.inputs[which]);
}

}  // namespace gpuferry
