#pragma once

#include "server/experiments/core/evidence.h"

namespace gpuferry {

// The fastest strategy, the bottleneck, and how close the pipeline comes to its model.
void ExplainOverlap(const Evidence& evidence, Findings& findings);

}  // namespace gpuferry
