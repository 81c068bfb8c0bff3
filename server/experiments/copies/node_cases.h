#pragma once

#include "server/experiments/copies/copy_cases.h"
#include "server/experiments/core/experiment.h"

namespace gpuferry {

// Measures and reports pinned copies each way between the GPU and each NUMA node, if there are
// several.
absl::Status MeasureEachNode(RunContext& context, CopyCases& copies, uint64_t bytes);

}  // namespace gpuferry
