#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

// The fastest way to read the file, and how further passes change that.
void ExplainFile(const Evidence& evidence, Findings& findings);
Answer AnswerFile(const GpuOutcome& gpu);

}  // namespace gpuferry
