// One run's report, with the rest of what a provider's ticket needs.
#pragma once

#include <optional>
#include <string>

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/service.pb.h"

namespace gpuferry::output {

struct NodeEvidence {
  // Newest first. Unset if it was not to be had.
  std::optional<v1::ListChecksResponse> history;
  // The run among its peers.
  std::optional<v1::FleetReport> fleet;
};

std::string NodePage(const v1::Run& run, const NodeEvidence& evidence);

}  // namespace gpuferry::output
