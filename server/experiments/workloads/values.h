// A workload's input values, and the comparison of its output with the CPU's.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "kernels/args.h"

namespace gpuferry {

// Floats of input k lie in [2k + 1, 2k + 2), where no workload loses digits to cancellation.
// Integers lie in [1, 100], where none overflows.
void FillInput(ElementType type, int input, std::byte* data, uint64_t first, uint64_t end);

// Describes the first element that is further than `tolerance` from the expected, relatively.
std::optional<std::string> FindWrongValue(ElementType type, double tolerance,
                                          const std::byte* actual, const std::byte* expected,
                                          uint64_t first, uint64_t end);

}  // namespace gpuferry
