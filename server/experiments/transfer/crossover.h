#pragma once

#include "server/experiments/core/evidence.h"

namespace gpuferry {

// Pinned against pageable memory: the gain, and the size from which pinned always wins.
void ExplainPinning(const Results& results, Findings& findings);

}  // namespace gpuferry
