#pragma once

#include <string>
#include <vector>

#include "client/compare/host_result.h"
#include "common/base/status.h"
#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

struct FleetOptions {
  // Empty: group by the GPU's name.
  std::string group_label;
  // The least by which an outlier is slower than its group's median.
  double threshold = 0;
  // Seconds since 1970.
  double now = 0;
};

// Groups the GPUs, ranks them, finds the slow outliers by median and median absolute deviation, and
// compares each group with the largest.
absl::StatusOr<v1::FleetReport> CompareFleet(const std::vector<HostResult>& hosts,
                                             const FleetOptions& options);

}  // namespace gpuferry
