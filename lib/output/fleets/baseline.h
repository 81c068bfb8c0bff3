#pragma once

#include "gpuferry/v1/fleet.pb.h"
#include "lib/output/text/terminal.h"

namespace gpuferry::output {

// The answer, and then the nodes that stand out. With `details`, every node.
std::string RenderFleetBaselines(const v1::FleetBaselines& fleet, const Terminal& terminal,
                                 bool details);

}  // namespace gpuferry::output
