#pragma once

#include "client/display/terminal.h"
#include "gpuferry/v1/fleet.pb.h"

namespace gpuferry {

// The answer, and then the nodes that stand out. With `details`, every node.
std::string RenderFleetBaselines(const v1::FleetBaselines& fleet, const Terminal& terminal,
                                 bool details);

}  // namespace gpuferry
