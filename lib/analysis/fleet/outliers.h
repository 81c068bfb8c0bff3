#pragma once

#include "lib/analysis/fleet/members.h"

namespace gpuferry::fleet {

inline constexpr size_t kFewestForOutliers = 3;

// Gives each row its rank and speed in the `headline` case, and marks those that are at least
// `threshold` slower than their peers in any case, and by more than chance explains.
void FindOutliers(const FleetDigest& fleet, uint32_t headline, double threshold,
                  FleetGpus& members);

}  // namespace gpuferry::fleet
