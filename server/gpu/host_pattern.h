// The CPU's side of writing and checking test data. `first` is a multiple of 8.
#pragma once

#include <cstddef>
#include <optional>

#include "kernels/args.h"

namespace gpuferry {

void FillOnHost(std::byte* data, uint64_t first, uint64_t end, Pattern pattern);
std::optional<uint64_t> FindWrongByteOnHost(const std::byte* data, uint64_t first, uint64_t end,
                                            Pattern pattern);

}  // namespace gpuferry
