// A Run as the fold of its events, and what both sides ask of one.
#pragma once

#include "common/base/status.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

// Applies the next event.
void Fold(const v1::Event& event, v1::Run& run);

bool HasEnded(v1::RunState state);

v1::Experiment ExperimentOf(const v1::RunSpec& spec);

// The last event of a run that ended in `state` because of `cause`, which may be OK.
v1::Ended EndedBy(v1::RunState state, const absl::Status& cause);

// "PCIe 5 x16", or empty if nothing is known.
std::string DescribeLink(const v1::Link& link);

}  // namespace gpuferry
