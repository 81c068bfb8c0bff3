// Building a Run from its events, and the helpers that client and daemon share.
#pragma once

#include <optional>
#include <string>

#include "gpuferry/v1/run.pb.h"
#include "lib/base/status.h"

namespace gpuferry {

// Applies the next event.
void ApplyEvent(const v1::Event& event, v1::Run& run);

bool HasEnded(v1::RunState state);

// An experiment's value in v1::Experiment and its field in RunSpec have the same name.
v1::Experiment ExperimentOf(const v1::RunSpec& spec);
// That field, which this selects if it was not selected.
google::protobuf::Message& MutableExperimentSpec(v1::Experiment experiment, v1::RunSpec& spec);

// Its recipe, or else its experiment.
std::string KindOf(const v1::Run& run);
// The run's value of that label, or else its host's.
std::optional<std::string> LabelOf(const v1::Run& run, const std::string& key);
// Empty if the finding lacks it.
std::string SubjectOf(const v1::Finding& finding, const std::string& key);
// NaN if the finding lacks it.
double ValueOf(const v1::Finding& finding, const std::string& name);

// Leaves out the bulk of a replay's spec, where many runs are held at once.
void DropOperations(v1::Run& run);

// The last event of a run that ended in `state` because of `cause`, which may be OK.
v1::Ended EndedBy(v1::RunState state, const absl::Status& cause);

// False unless both have ended.
bool EndedBefore(const v1::Run& first, const v1::Run& second);

// What a --simulate argument gives that key, as it is written.
std::optional<std::string> SimulationValue(std::string_view simulation, std::string_view key);

}  // namespace gpuferry
