// Plays a program's step: real copies, a spinning kernel for each of its kernels, and a spinning
// CPU for the host's own work.
#pragma once

#include "lib/model/step_plan.h"
#include "server/experiments/core/experiment.h"

namespace gpuferry {

// A step that leaves work running is timed with the next ones, or their overlap would be missed.
uint32_t StepsInSample(const StepPlan& plan);

ResourceNeeds NeedsOfSteps(const std::vector<StepPlan>& plans);

// Measures the plans together on the host clock, and reports them. A repetition is one step. Those
// that `traced` picks, given all the results, get a timeline.
using Sampler = std::function<absl::StatusOr<Measurements>(const std::vector<Case>& cases)>;
using TraceChoice = std::function<bool(const v1::Measurement& one, const Measurements& all)>;
absl::Status MeasureSteps(RunContext& context, const std::vector<StepPlan>& plans,
                          v1::Framework framework, const Sampler& measure = nullptr,
                          const TraceChoice& traced = nullptr);

}  // namespace gpuferry
