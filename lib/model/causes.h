// Each cause in a few words, for lists of nodes. A verdict's own finding has the whole story.
#pragma once

#include <string_view>
#include <utility>

#include "gpuferry/v1/health.pb.h"

namespace gpuferry {

struct CauseSummary {
  v1::Cause cause;
  std::string_view words;
  std::string_view remedy;
  // Whether a warning with this cause counts against the node. If not, the node was not judged.
  bool blames_node;
};

// A cause from a later release is summed up as an unknown one.
const CauseSummary& SummaryOf(v1::Cause cause);
// Lower is worse: 0 for wrong data.
int SeverityRank(v1::Cause cause);

// The cause's remedy, unless a setting is suspected.
std::string_view RemedyFor(v1::Cause cause, v1::Setting suspect);
// The same, but for a fault that only an operator can end, it says how.
std::string_view RemedyFor(const v1::GpuHealth& gpu);

// Lower is worse: unfit, then suspect, and then by cause.
std::pair<int, int> Urgency(const v1::GpuHealth& gpu);

// True for a failure, and for a warning whose cause blames the node.
bool NeedsAction(v1::Verdict verdict, v1::Cause cause);

}  // namespace gpuferry
