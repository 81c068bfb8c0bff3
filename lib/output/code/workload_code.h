#pragma once

#include <string_view>

#include "gpuferry/v1/terms.pb.h"

namespace gpuferry::output {

// A workload's part of a written program, which moves and computes as its kernel in kernels/ does.
// It defines `kernel`, `grid` and `block` for one chunk, and `IsRight`, which checks one on the
// CPU. Empty for an unknown workload.
std::string_view WorkloadCode(v1::Workload workload);

// For those that work element by element, what FORMULA in that code stands for.
std::string_view FormulaOf(v1::Workload workload);

}  // namespace gpuferry::output
