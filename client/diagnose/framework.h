#pragma once

#include "client/diagnose/trace.h"
#include "gpuferry/v1/terms.pb.h"

namespace gpuferry {

// By its kernels' names; or else by the profiler, and the libraries that were loaded.
v1::Framework FrameworkOf(const Trace& trace);

}  // namespace gpuferry
