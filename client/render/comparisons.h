// Two runs compared, for people to read.
#pragma once

#include <set>

#include "client/render/brief.h"
#include "gpuferry/v1/comparison.pb.h"

namespace gpuferry {

Brief BriefOf(const v1::Comparison& comparison, const Room& room);

// One case on all the GPUs where it had the same outcome.
struct MergedChange {
  std::set<uint32_t> gpus;
  // That of the median GPU, and the least and greatest change.
  const v1::CaseChange* typical = nullptr;
  double least = 0;
  double most = 0;
};

// Regressions come first, and then other changes.
std::vector<MergedChange> MergeChanges(const v1::Comparison& comparison);

// A large change within its uncertainty is "not enough to tell", and not "same".
Cell OutcomeCell(v1::Outcome outcome, double change, double threshold);
Cell VerdictCell(v1::Verdict verdict);

}  // namespace gpuferry
