#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

// Which GPUs share a bottleneck, which NUMA node is nearest, and what peer access gains.
void ExplainTopology(const Evidence& evidence, Findings& findings);
Answer AnswerTopology(const v1::Run& run);

}  // namespace gpuferry
