#pragma once

#include "lib/analysis/fleet/fleet.h"
#include "lib/analysis/fleet/members.h"

namespace gpuferry::fleet {

// Adds a ranking for each measure that the runs allow, each followed by one by cost if there are
// prices: one GPU's rate and the whole instance's for copies, and a time for each kind of job.
absl::Status RankGroups(const FleetDigest& fleet, const FleetGpus& members, uint32_t headline,
                        const FleetOptions& options, v1::FleetReport& report);

}  // namespace gpuferry::fleet
