#pragma once

#include <string>

#include "gpuferry/v1/run.pb.h"
#include "lib/base/status.h"

namespace gpuferry::output {

// The run's timelines as Chrome trace JSON, which Perfetto opens: a process for each strategy, and
// a track for each phase.
absl::StatusOr<std::string> ChromeTrace(const v1::Run& run);

}  // namespace gpuferry::output
