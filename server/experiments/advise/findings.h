#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

// The strategy to use, counting set-up, and what that advice assumes.
void ExplainAdvice(const Evidence& evidence, Findings& findings);
Answer AnswerAdvice(const GpuOutcome& gpu);

}  // namespace gpuferry
