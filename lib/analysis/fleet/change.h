#pragma once

#include "gpuferry/v1/comparison.pb.h"
#include "lib/analysis/fleet/digest.h"

namespace gpuferry::fleet {

inline constexpr double kDefaultPooledThreshold = 0.025;

// Pairs the GPUs, and looks for losses that hosts share and for hosts that are worse on their own.
// A change counts if it is beyond its uncertainty and at least `threshold`. Without `any_order`,
// it refuses a GPU whose run in `after` is the older.
absl::StatusOr<v1::FleetChange> CompareFleets(const FleetDigest& before, const FleetDigest& after,
                                              double threshold, bool any_order = false);

}  // namespace gpuferry::fleet
