// A host's stored checks for people to read.
#pragma once

#include "gpuferry/v1/service.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

// How the GPUs stand, and when any last went bad and what changed then. A GPU's trend and latest
// checks are a detail, unless it is the only GPU or the only one with a bad check.
Document DocumentOf(const v1::ListChecksResponse& history, const LayoutLimits& limits);

// A line for each card, with a mark on its latest checks and on each change of verdict.
Trend TrendOf(const v1::ListChecksResponse& history);

}  // namespace gpuferry::output
