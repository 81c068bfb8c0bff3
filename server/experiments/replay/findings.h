#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

// The simplest fix that is within 3% of the fastest. Null if none clearly beats the program as it
// is.
const v1::Measurement* BestFix(const Results& results);

void ExplainReplay(const Evidence& evidence, Findings& findings);
Answer AnswerReplay(const GpuOutcome& gpu);

}  // namespace gpuferry
