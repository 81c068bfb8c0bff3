#pragma once

#include "server/experiments/core/evidence.h"

namespace gpuferry {

// Judges a GPU's pinned bandwidth against its link, the user's floors, its siblings and its past.
void ExplainCheck(const Evidence& evidence, Findings& findings);

}  // namespace gpuferry
