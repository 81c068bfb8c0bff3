#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

// The fastest strategy, the bottleneck, and how close the pipeline comes to its model.
void ExplainOverlap(const Evidence& evidence, Findings& findings);
Answer AnswerOverlap(const v1::Run& run);

}  // namespace gpuferry
