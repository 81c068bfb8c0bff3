// A check's verdicts.
#pragma once

#include "server/experiments/core/experiment.h"

namespace gpuferry {

// Judges a GPU against its path, the daemon's floors, its siblings and its past. A user's own
// floors give a further finding.
void ExplainCheck(const Evidence& evidence, Findings& findings);

// Whether that would give a warning or a failure.
bool IsSuspect(const Evidence& evidence);

// The failed verdict of a GPU that gave wrong data or reported an error.
void ExplainGpuFault(const v1::Device& device, const v1::ErrorDetail& error, Findings& findings);

// A verdict on each GPU that `now` has as lost, and why any other cannot be checked. `probed` is
// the host without those that only its records and --expect-gpus say it should have.
std::vector<v1::Finding> TakeCensus(const v1::RunSpec& spec, const v1::Environment& probed,
                                    const v1::Environment& now);

}  // namespace gpuferry
