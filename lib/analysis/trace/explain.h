// A trace's costs in words.
#pragma once

#include "lib/analysis/trace/breakdown.h"
#include "lib/analysis/trace/phases.h"
#include "lib/model/findings.h"

namespace gpuferry::trace {

inline bool CopiesMatter(const Breakdown& sum) {
  return sum.copy_seconds >= kProblemShare * sum.seconds;
}

// "1 copy", or "1,200 copies".
std::string Amount(uint64_t count, std::string_view one, std::string_view many);

// The opening sentence: the largest cost, and whether copies matter. `sum` is of the stretch that
// the phases describe.
std::string VerdictOn(const Breakdown& sum, const Phases& phases, const CallSequence& sequence);
// A sentence.
std::string OtherCopiesInWords(const Phases& phases);

void ExplainTimeSplit(const Breakdown& sum, const Phases& phases, const CallSequence& sequence,
                      Findings& findings);
// `whole` is of all the recording.
void ExplainPhases(const Breakdown& whole, const Phases& phases, Findings& findings);
// The costliest first. `steps` is how many `sum` covers.
void ExplainCosts(const Breakdown& sum, size_t steps, Findings& findings);

}  // namespace gpuferry::trace
