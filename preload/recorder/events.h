// CUPTI's records as lines of a Chrome trace, in the terms of PyTorch's profiler.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "preload/recorder/cupti_abi.h"

namespace gpuferry::recorder {

// 0 for a record of another kind.
uint64_t StartOf(const cupti::Kind& record);

// Empty for a record of another kind, or one that never ended.
std::string EventOf(const cupti::Functions& cupti, const cupti::Kind& record, int process);

// An event with no time, in one of protocol.h's categories.
std::string NoteOf(std::string_view category, std::string_view text, int process,
                   std::optional<size_t> device = std::nullopt);

}  // namespace gpuferry::recorder
