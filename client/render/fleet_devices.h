#pragma once

#include "client/display/terminal.h"
#include "gpuferry/v1/fleet.pb.h"

namespace gpuferry {

// The answer, and then the nodes that stand out. With `details`, every node.
std::string RenderFleetDevices(const v1::FleetDevices& fleet, const Terminal& terminal,
                               bool details);

}  // namespace gpuferry
