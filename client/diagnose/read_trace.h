#pragma once

#include "client/diagnose/trace.h"

namespace gpuferry {

// A Chrome trace, gzipped or not, or an SQLite export of Nsight Systems. "-" is standard input. A
// trace with no GPU work is an error.
absl::StatusOr<Trace> ReadTrace(const std::string& path);

}  // namespace gpuferry
