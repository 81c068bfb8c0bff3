// Turns the typical step into what is sent to the daemon.
#pragma once

#include "client/diagnose/steps.h"
#include "gpuferry/v1/profile.pb.h"

namespace gpuferry {

v1::Profile ProfileOf(const Trace& trace, const CallSequence& sequence, const Steps& steps);

}  // namespace gpuferry
