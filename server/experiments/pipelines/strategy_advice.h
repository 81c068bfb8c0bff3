// What `overlap` and `advise` say of a strategy.
#pragma once

#include <string>

#include "server/experiments/core/evidence.h"

namespace gpuferry {

// "512x512", or for a workload without a shape the size of each input, "3 MiB".
std::string JobSizeOf(const v1::Measurement& measurement);

// "10 matmul jobs of 512x512", or for one job in chunks "128 MiB with a kernel of 3 ms".
std::string JobsOf(const v1::Measurement& measurement);

// One sentence on how to use the measurement's strategy.
std::string HowTo(const v1::Measurement& measurement);

// Warns if the synthetic kernel, measured alone, is not near the time that it was set to.
void ExplainCalibration(const v1::Measurement& kernel, double wanted_seconds, Findings& findings);

}  // namespace gpuferry
