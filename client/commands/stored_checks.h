// fleet check --max-age: a stored check takes the place of a GPU that was busy.
#pragma once

#include "lib/analysis/fleet/host_result.h"
#include "lib/connect/connection.h"

namespace gpuferry {

struct HostAnswer {
  v1::Run to_save;
  // One, or two if some of its GPUs were measured and stored checks replace the others.
  std::vector<fleet::HostResult> results;
};

absl::StatusOr<HostAnswer> WithStoredChecks(connect::Connection& daemon, const v1::Run& fresh,
                                            double max_age_seconds);

}  // namespace gpuferry
