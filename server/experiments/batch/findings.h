#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

void ExplainBatch(const Evidence& evidence, Findings& findings);
Answer AnswerBatch(const v1::Run& run);

}  // namespace gpuferry
