#pragma once

#include "server/experiments/core/evidence.h"

namespace gpuferry {

// The fastest way to read the file, and how further passes change that.
void ExplainFile(const Evidence& evidence, Findings& findings);

}  // namespace gpuferry
