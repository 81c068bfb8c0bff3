// Turns the typical step into what is sent to the daemon.
#pragma once

#include "gpuferry/v1/profile.pb.h"
#include "lib/analysis/trace/steps.h"

namespace gpuferry::trace {

v1::Profile ProfileOf(const Trace& trace, const CallSequence& sequence, const Steps& steps);

}  // namespace gpuferry::trace
