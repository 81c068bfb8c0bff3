#pragma once

#include "gpuferry/v1/fleet.pb.h"
#include "lib/output/text/terminal.h"

namespace gpuferry::output {

// The answer, and then the nodes that stand out. With `details`, every node.
std::string RenderFleetHistory(const v1::FleetHistory& fleet, const Terminal& terminal,
                               bool details);

// "h2d 12.3 to 3.10 GB/s; kernel 6.1 to 6.8", or empty.
std::string ChangesInWords(const v1::FleetHistoryRow& row);

}  // namespace gpuferry::output
