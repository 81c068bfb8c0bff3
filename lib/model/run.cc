#include "lib/model/run.h"

#include <absl/strings/str_replace.h>

#include <cmath>

#include "lib/base/text.h"
#include "lib/model/checks.h"
#include "lib/model/errors.h"
#include "lib/model/names.h"

namespace gpuferry {

void ApplyEvent(const v1::Event& event, v1::Run& run) {
  run.set_last_sequence(event.sequence());
  if (!event.has_waiting()) run.clear_waiting();
  switch (event.kind_case()) {
    case v1::Event::kQueued:
      run.set_id(event.run_id());
      run.set_state(v1::RUN_STATE_QUEUED);
      run.set_simulated(event.simulated());
      *run.mutable_spec() = event.queued().spec();
      run.set_scheduled(event.queued().scheduled());
      if (event.queued().has_user()) run.set_user(event.queued().user());
      *run.mutable_create_time() = event.time();
      break;
    case v1::Event::kWaiting:
      *run.mutable_waiting() = event.waiting();
      break;
    case v1::Event::kStarted:
      run.set_state(v1::RUN_STATE_RUNNING);
      *run.mutable_environment() = event.started().environment();
      *run.mutable_start_time() = event.time();
      break;
    case v1::Event::kPlan:
      *run.mutable_plan() = event.plan();
      break;
    case v1::Event::kMeasurement:
      *run.add_measurements() = event.measurement();
      run.set_measurement_count(run.measurement_count() + 1);
      break;
    case v1::Event::kDevice:
      for (v1::Device& device : *run.mutable_environment()->mutable_devices()) {
        if (device.uuid() == event.device().uuid()) device = event.device();
      }
      break;
    case v1::Event::kFinding:
      IncludeVerdict(*run.add_findings() = event.finding(), run);
      break;
    case v1::Event::kEnded:
      run.set_state(event.ended().state());
      if (event.ended().has_error()) *run.mutable_error() = event.ended().error();
      *run.mutable_unfit_gpus() = event.ended().unfit_gpus();
      *run.mutable_end_time() = event.time();
      break;
    case v1::Event::KIND_NOT_SET:
      break;
  }
}

bool HasEnded(v1::RunState state) { return state >= v1::RUN_STATE_SUCCEEDED; }

v1::Experiment ExperimentOf(const v1::RunSpec& spec) {
  const auto* field = v1::RunSpec::descriptor()->FindFieldByNumber(spec.experiment_case());
  if (field == nullptr) return v1::EXPERIMENT_UNSPECIFIED;
  return ParseName<v1::Experiment>(std::string(field->name())).value_or(v1::EXPERIMENT_UNSPECIFIED);
}

google::protobuf::Message& MutableExperimentSpec(v1::Experiment experiment, v1::RunSpec& spec) {
  const std::string name = absl::StrReplaceAll(NameOf(experiment), {{"-", "_"}});
  return *v1::RunSpec::GetReflection()->MutableMessage(
      &spec, v1::RunSpec::descriptor()->FindFieldByName(name));
}

std::string KindOf(const v1::Run& run) {
  return run.spec().has_recipe() ? run.spec().recipe() : NameOf(ExperimentOf(run.spec()));
}

std::optional<std::string> LabelOf(const v1::Run& run, const std::string& key) {
  for (const auto* labels : {&run.spec().labels(), &run.environment().labels()}) {
    if (const auto found = labels->find(key); found != labels->end()) return found->second;
  }
  return std::nullopt;
}

std::string SubjectOf(const v1::Finding& finding, const std::string& key) {
  const auto found = finding.subject().find(key);
  return found == finding.subject().end() ? "" : found->second;
}

double ValueOf(const v1::Finding& finding, const std::string& name) {
  const auto found = finding.values().find(name);
  return found == finding.values().end() ? NAN : found->second;
}

void DropOperations(v1::Run& run) {
  if (!run.spec().has_replay()) return;
  v1::ReplaySpec& spec = *run.mutable_spec()->mutable_replay();
  // Clearing would keep the memory.
  google::protobuf::RepeatedPtrField<v1::Operation>().Swap(
      spec.mutable_profile()->mutable_operations());
  spec.clear_outside_loop();
}

v1::Ended EndedBy(v1::RunState state, const absl::Status& cause) {
  v1::Ended ended;
  ended.set_state(state);
  if (cause.ok()) return ended;
  const v1::ErrorDetail detail = ToDetail(cause);
  v1::RunError& error = *ended.mutable_error();
  error.set_code(absl::StatusCodeToString(cause.code()));
  error.set_message(detail.message());
  error.set_reason(detail.reason());
  if (detail.has_hint()) error.set_hint(detail.hint());
  if (detail.has_fault()) error.set_fault(detail.fault());
  return ended;
}

bool EndedBefore(const v1::Run& first, const v1::Run& second) {
  const auto end = [](const v1::Run& run) {
    return std::pair(run.end_time().seconds(), run.end_time().nanos());
  };
  return first.has_end_time() && second.has_end_time() && end(first) < end(second);
}

std::optional<std::string> SimulationValue(std::string_view simulation, std::string_view key) {
  std::optional<std::string> value;
  for (const std::string& part : Split(simulation, ',')) {
    const std::vector<std::string> sides = Split(part, '=');
    if (sides.size() == 2 && sides[0] == key) value = sides[1];
  }
  return value;
}

}  // namespace gpuferry
