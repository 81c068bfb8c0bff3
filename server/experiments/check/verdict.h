// A check's verdicts.
#pragma once

#include "server/experiments/core/experiment.h"

namespace gpuferry {

// Judges a GPU against its path, the user's floors, its siblings and its past.
void ExplainCheck(const Evidence& evidence, Findings& findings);

// Whether that would give a warning or a failure.
bool IsSuspect(const Evidence& evidence);

// The failed verdict of a GPU that gave wrong data or reported an error.
void ExplainGpuFault(const v1::Device& device, const v1::ErrorDetail& error, Findings& findings);

// Judges whether the host has all its GPUs, by its PCI bus, its baseline, --expect-gpus and its
// last check. Those that are missing are added to `now.other_devices`, so the next check misses
// them too.
std::vector<v1::Finding> TakeCensus(const v1::RunSpec& spec, const EarlierHosts& earlier,
                                    v1::Environment& now);

}  // namespace gpuferry
