// The workloads' kernels, each with its CPU version, and their input and output values.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "kernels/args.h"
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

// Floats of input k lie in [2k + 1, 2k + 2), where no workload loses digits to cancellation.
// Integers lie in [1, 100], where none overflows.
void FillInput(ElementType type, int input, std::byte* data, uint64_t first, uint64_t end);

// Describes the first element that is further than `tolerance` from the expected, relatively.
std::optional<std::string> FindWrongValue(ElementType type, double tolerance,
                                          const std::byte* actual, const std::byte* expected,
                                          uint64_t first, uint64_t end);

}  // namespace gpuferry
