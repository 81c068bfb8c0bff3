// An overlap strategy as CUDA C++. The same lines are a finding's sketch, and the heart of the
// program that `gpuferry code` writes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gpuferry/v1/measurement.pb.h"

namespace gpuferry {

// The finding whose subject is the setting to use, and whose sketch is its code.
inline constexpr const char* kCodeFinding = "code";

// What the code calls a workload's input arrays.
std::vector<std::string> InputNames(v1::Workload workload);

// The lines that run every job and wait for them, with `jobs` and `width` as the expressions for
// those counts. Empty for a strategy that is not overlap's.
std::string StrategyCode(const v1::Measurement& measurement, std::string_view jobs,
                         std::string_view width);

// The same with the measurement's own counts. `pin_first` is for data that starts in pageable
// memory.
std::string CodeSketchOf(const v1::Measurement& measurement, bool pin_first);

// Repeats each line that has a "$" for each input, with its name there. If the line has a part
// between backticks, only that is repeated, with commas.
std::string ForEachInput(std::string_view code, v1::Workload workload);

}  // namespace gpuferry
