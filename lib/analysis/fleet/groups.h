#pragma once

#include "lib/analysis/fleet/members.h"

namespace gpuferry::fleet {

// Adds each cohort's figures, set against the report's reference group, and the groups that are
// slower than another with the same hardware.
void CompareGroups(const FleetDigest& fleet, const FleetGpus& members, uint32_t headline,
                   v1::FleetReport& report);

}  // namespace gpuferry::fleet
