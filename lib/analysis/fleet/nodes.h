#pragma once

#include "lib/analysis/fleet/fleet.h"
#include "lib/analysis/fleet/members.h"

namespace gpuferry::fleet {

// What each row and each node calls for. Adds both to the report, worst first. Outliers are already
// marked.
void JudgeNodes(const FleetDigest& fleet, const FleetOptions& options, FleetGpus& members,
                v1::FleetReport& report);

// The `cause` of a node whose saved run is too old to count.
inline constexpr const char* kStaleCause = "stale";

// The best link that every hop above the GPU is wired for.
const v1::Link& WiredLink(const v1::Device& device);

}  // namespace gpuferry::fleet
