#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

// Whether the GPU beats the CPU, from what size, and why it loses where it does.
void ExplainOffload(const Evidence& evidence, Findings& findings);
Answer AnswerOffload(const v1::Run& run);

}  // namespace gpuferry
