#pragma once

#include "gpuferry/v1/terms.pb.h"
#include "lib/analysis/trace/trace.h"

namespace gpuferry::trace {

// By its kernels' names; or else by the profiler, and the libraries that were loaded.
v1::Framework FrameworkOf(const Trace& trace);

}  // namespace gpuferry::trace
