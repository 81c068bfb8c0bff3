#pragma once

#include "lib/analysis/trace/trace.h"

namespace gpuferry::trace {

// A Chrome trace, gzipped or not, an SQLite export of Nsight Systems, or the recorder's folder. "-"
// is standard input. A trace with no GPU work is an error, which starts with `context`, or else
// with the path.
absl::StatusOr<Trace> ReadTrace(const std::string& path, std::string_view context = "");

}  // namespace gpuferry::trace
