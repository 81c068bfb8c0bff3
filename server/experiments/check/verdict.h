#pragma once

#include "server/experiments/core/evidence.h"

namespace gpuferry {

// Judges a GPU's pinned bandwidth against its link, the user's floors, its siblings and its past.
void ExplainCheck(const Evidence& evidence, Findings& findings);

// A check must not pass on the GPUs that are left when one has fallen off the bus.
void ExplainLostGpu(const v1::Device& device, Findings& findings);

}  // namespace gpuferry
