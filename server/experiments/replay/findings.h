#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

// Whether a replay misses its recording, and yet more samples might bring it close.
bool MayBeOnlyNoisy(const v1::Measurement& replay, const v1::Profile& profile);

// At most two, the one to try first in front. The results include the time to pin memory.
std::vector<const v1::Measurement*> FixesToOffer(const v1::ReplaySpec& spec,
                                                 const Results& results);

void ExplainReplay(const Evidence& evidence, Findings& findings);
Answer AnswerReplay(const GpuOutcome& gpu);

}  // namespace gpuferry
