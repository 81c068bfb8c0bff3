// Building a Run from its events, and the helpers that client and daemon share.
#pragma once

#include "common/base/status.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

// Applies the next event.
void ApplyEvent(const v1::Event& event, v1::Run& run);

bool HasEnded(v1::RunState state);

// An experiment's value in v1::Experiment and its field in RunSpec have the same name.
v1::Experiment ExperimentOf(const v1::RunSpec& spec);
// That field, which this selects if it was not selected.
google::protobuf::Message& MutableExperimentSpec(v1::Experiment experiment, v1::RunSpec& spec);

// The last event of a run that ended in `state` because of `cause`, which may be OK.
v1::Ended EndedBy(v1::RunState state, const absl::Status& cause);

}  // namespace gpuferry
