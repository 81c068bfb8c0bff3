// Whether a host's latest check is fit to be its baseline.
#pragma once

#include <absl/time/time.h>

#include <vector>

#include "gpuferry/v1/fleet.pb.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry::fleet {

// Whether a listed check has ended, and was not skipped or stopped before it could find anything.
bool WasCarriedOut(const v1::Run& check);

struct BaselineReview {
  // At least one. Each that has a message is a reason to hold the check back.
  std::vector<v1::FleetBaselineRow> rows;
  // False if the check did not succeed, or is evidence of no GPU's speed.
  bool possible = false;
};

// `host` is as the daemon lists it now.
BaselineReview ReviewBaseline(const v1::Run& check, const v1::Environment& host,
                              double max_age_seconds, absl::Time now);

// From each host's rows.
v1::FleetBaselines SumUpBaselines(std::vector<std::vector<v1::FleetBaselineRow>> hosts);

}  // namespace gpuferry::fleet
