#pragma once

#include "server/experiments/core/experiment.h"

namespace gpuferry {

// Judges whether the host has all its GPUs, by its PCI bus, its baseline, --expect-gpus and its
// last check. Those that are missing are added to `now.other_devices`, so the next check misses
// them too.
std::vector<v1::Finding> TakeCensus(const v1::RunSpec& spec, const EarlierHosts& earlier,
                                    v1::Environment& now);

}  // namespace gpuferry
