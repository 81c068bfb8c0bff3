// The cases that are one step of a loop: an output in fresh pages, and sending a batch ahead.
#pragma once

#include "server/experiments/core/experiment.h"
#include "server/experiments/workloads/work.h"

namespace gpuferry {

ResourceNeeds NeedsOfSteps(const v1::AdviseSpec& spec, const Work& work);

absl::Status MeasureSteps(const v1::AdviseSpec& spec, const Work& work, double kernel_seconds,
                          RunContext& context);

}  // namespace gpuferry
