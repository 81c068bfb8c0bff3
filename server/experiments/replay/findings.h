#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

// The simplest fix that is within 3% of the fastest. Null if none clearly beats the program as it
// is.
const v1::Measurement* BestFix(const Results& results);

// The words that open the finding of a fix that applies.
std::string CommandOf(const v1::ReplaySpec& spec, v1::Fix fix);

void ExplainReplay(const Evidence& evidence, Findings& findings);
Answer AnswerReplay(const v1::Run& run);

}  // namespace gpuferry
