#pragma once

#include "server/experiments/core/evidence.h"

namespace gpuferry {

// Reasons to doubt the figures, whatever the experiment.
void ExplainQuality(const Evidence& evidence, Findings& findings);

}  // namespace gpuferry
