#pragma once

#include "server/experiments/core/evidence.h"

namespace gpuferry {

// Which GPUs share a bottleneck, which NUMA node is nearest, and what peer access gains.
void ExplainTopology(const Evidence& evidence, Findings& findings);

}  // namespace gpuferry
