// A trace's figures in words.
#pragma once

#include "lib/analysis/trace/breakdown.h"
#include "lib/analysis/trace/diagnosis.h"

namespace gpuferry::trace {

// Sets the verdict and the findings of a diagnosis that has its replay.
void ExplainTrace(const Trace& trace, const CallSequence& sequence, const Steps& steps,
                  const Breakdown& breakdown, Diagnosis& diagnosis);

}  // namespace gpuferry::trace
