// Each cause in a few words, for lists of nodes. A verdict's own finding has the whole story.
#pragma once

#include <string_view>

#include "gpuferry/v1/check.pb.h"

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

// True for a failure, and for a warning whose cause blames the node.
bool NeedsAction(v1::Verdict verdict, v1::Cause cause);

}  // namespace gpuferry
