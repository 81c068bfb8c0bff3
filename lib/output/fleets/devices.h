#pragma once

#include "gpuferry/v1/fleet.pb.h"
#include "lib/output/text/terminal.h"

namespace gpuferry::output {

// The answer, and then the nodes that stand out. With `details`, every node.
std::string RenderFleetDevices(const v1::FleetDevices& fleet, const Terminal& terminal,
                               bool details);

}  // namespace gpuferry::output
