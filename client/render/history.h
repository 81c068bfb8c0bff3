#pragma once

#include "client/display/terminal.h"
#include "gpuferry/v1/service.pb.h"

namespace gpuferry {

// For each GPU: its trend, its latest checks, and when it last went bad and what changed then.
std::string RenderHistory(const v1::ListChecksResponse& history, const Terminal& terminal);

}  // namespace gpuferry
