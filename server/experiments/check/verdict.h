#pragma once

#include "server/experiments/core/evidence.h"

namespace gpuferry {

// Judges a GPU against its path, the user's floors, its siblings and its past.
void ExplainCheck(const Evidence& evidence, Findings& findings);

// Whether that would give a warning or a failure.
bool IsSuspect(const Evidence& evidence);

// The failed verdict of a GPU that gave wrong data or reported an error.
void ExplainGpuFault(const v1::Device& device, const v1::ErrorDetail& error, Findings& findings);

}  // namespace gpuferry
