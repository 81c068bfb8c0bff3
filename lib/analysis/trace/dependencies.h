// What waited for what. A trace seldom says, but its times show it.
#pragma once

#include "lib/analysis/trace/call_sequence.h"

namespace gpuferry::trace {

// The place of the earlier activity whose work this one waited for. For GPU work, only one on
// another stream counts.
std::optional<size_t> AwaitedBy(size_t place, const std::vector<Activity>& activities);

}  // namespace gpuferry::trace
