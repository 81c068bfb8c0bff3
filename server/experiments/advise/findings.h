#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

// The strategy to use, counting set-up, and what that advice assumes.
void ExplainAdvice(const Evidence& evidence, Findings& findings);
Answer AnswerAdvice(const v1::Run& run);

// "4.2% faster than" or "1.5 times as fast as".
std::string GainInWords(double speedup);

}  // namespace gpuferry
