#pragma once

#include "server/experiments/core/experiment.h"

namespace gpuferry {

absl::Status ResolveOverlap(v1::RunSpec& run, const SpecContext& context);

}  // namespace gpuferry
