// A trace's figures in words.
#pragma once

#include "client/diagnose/breakdown.h"
#include "client/diagnose/diagnosis.h"

namespace gpuferry {

// Sets the verdict and the findings of a diagnosis that has its replay.
void ExplainTrace(const Trace& trace, const CallSequence& sequence, const Steps& steps,
                  const Breakdown& breakdown, Diagnosis& diagnosis);

}  // namespace gpuferry
