// What `fleet devices`, `fleet history` and `fleet baseline` say: an answer, and a table of the
// nodes that stand out. With details, the table has every node.
#pragma once

#include "gpuferry/v1/fleet.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

Document DocumentOf(const v1::FleetDevices& fleet, const LayoutLimits& limits);
Document DocumentOf(const v1::FleetHistory& fleet, const LayoutLimits& limits);
Document DocumentOf(const v1::FleetBaselines& fleet, const LayoutLimits& limits);

// "h2d 12.3 GB/s to 3.10 GB/s; kernel 6.1 to 6.8", or empty.
std::string ChangesInWords(const v1::FleetHistoryRow& row);

}  // namespace gpuferry::output
