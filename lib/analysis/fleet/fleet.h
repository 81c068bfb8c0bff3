// A fleet by itself, and before and after.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "gpuferry/v1/comparison.pb.h"
#include "lib/analysis/fleet/digest.h"
#include "lib/base/status.h"

namespace gpuferry::fleet {

struct FleetOptions {
  // Empty: group by the GPU's name.
  std::string group_label;
  // The least difference that counts, between a GPU and its peers or between two groups.
  double threshold = 0;
  // Seconds since 1970.
  double now = 0;
  // A saved run is stale beyond this age. Unset: a day beyond the newest of its kind.
  std::optional<double> max_age_seconds;
  // The group that the others are set against. Empty: the largest.
  std::string reference;
  // A case to rank the groups by, as DescribeCase gives it. Empty: what the runs suggest.
  std::string rank_case;
  // Dollars an hour, by group.
  std::map<std::string, double> prices;
};

// Finds the slow outliers among each group's GPUs of one model, judges each node, and compares and
// ranks the groups.
absl::StatusOr<v1::FleetReport> CompareFleet(const FleetDigest& fleet, const FleetOptions& options);

inline constexpr double kDefaultPooledThreshold = 0.025;

// Pairs the GPUs, and looks for losses that hosts share and for hosts that are worse on their own.
// A change counts if it is beyond its uncertainty and at least `threshold`. Without `any_order`,
// it refuses a GPU whose run in `after` is the older.
absl::StatusOr<v1::FleetChange> CompareFleets(const FleetDigest& before, const FleetDigest& after,
                                              double threshold, bool any_order = false);

}  // namespace gpuferry::fleet
