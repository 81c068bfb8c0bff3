#pragma once

#include <optional>
#include <span>

#include "server/experiments/core/experiment.h"

namespace gpuferry {

// One for each value of v1::Experiment. cmake/Experiments.cmake generates the definition.
std::span<const Experiment* const> AllExperiments();

absl::StatusOr<const Experiment*> FindExperiment(const v1::RunSpec& spec);
bool GivesVerdicts(const v1::RunSpec& spec);

// The "answer" finding of a run that has ended. One that did not succeed has none, unless it has
// verdicts to sum up.
std::optional<v1::Finding> AnswerOf(const v1::Run& run);

// Fills in the defaults of the experiment's part of the spec and of the sampling, and checks both.
absl::Status ResolveExperiment(v1::RunSpec& spec, const SpecContext& context);

}  // namespace gpuferry
