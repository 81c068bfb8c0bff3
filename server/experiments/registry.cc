#include "server/experiments/registry.h"

#include <absl/strings/str_replace.h>

#include "lib/base/text.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "server/experiments/core/spec_rules.h"

namespace gpuferry {
namespace {

absl::Status ResolveSampling(v1::Sampling& sampling) {
  if (!sampling.has_precision()) sampling.set_precision(0.01);
  if (!sampling.has_min_samples()) sampling.set_min_samples(9);
  if (!sampling.has_case_seconds()) sampling.set_case_seconds(0.1);
  RETURN_IF_ERROR(CheckRange("sampling.precision", sampling.precision(), 0.0001, 0.5));
  RETURN_IF_ERROR(CheckRange("sampling.min_samples", sampling.min_samples(), 1, 1000));
  return CheckRange("sampling.case_seconds", sampling.case_seconds(), 0, 600);
}

}  // namespace

absl::StatusOr<const Experiment*> FindExperiment(const v1::RunSpec& spec) {
  std::vector<std::string> names;
  for (const Experiment* experiment : AllExperiments()) {
    if (experiment->name == ExperimentOf(spec)) return experiment;
    names.push_back(NameOf(experiment->name));
  }
  return BadInput("the spec needs a recipe, or one of {}", ListInWords(names, "or"));
}

bool GivesVerdicts(const v1::RunSpec& spec) {
  const absl::StatusOr<const Experiment*> experiment = FindExperiment(spec);
  return experiment.ok() && (*experiment)->judging != nullptr;
}

std::optional<v1::Finding> AnswerOf(const v1::Run& run) {
  const absl::StatusOr<const Experiment*> experiment = FindExperiment(run.spec());
  const bool stopped =
      run.state() == v1::RUN_STATE_CANCELLED || run.state() == v1::RUN_STATE_INTERRUPTED;
  if (!experiment.ok() || stopped || (run.state() != v1::RUN_STATE_SUCCEEDED && !run.has_verdict()))
    return std::nullopt;
  const Answer answer = (*experiment)->answer(run);
  if (answer.sentences.empty()) return std::nullopt;
  return AnswerFinding(AnswerText(answer.sentences), answer.values);
}

absl::Status ResolveExperiment(v1::RunSpec& spec, const SpecContext& context) {
  ASSIGN_OR_RETURN(const Experiment* experiment, FindExperiment(spec));
  if (const absl::Status status = experiment->resolve(spec, context); !status.ok()) {
    // Every such message begins with a field's name.
    const std::string field = absl::StrReplaceAll(NameOf(experiment->name), {{"-", "_"}});
    return WithMessage(status, field + "." + MessageOf(status));
  }
  return ResolveSampling(*spec.mutable_sampling());
}

}  // namespace gpuferry
