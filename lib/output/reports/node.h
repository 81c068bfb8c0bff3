// One run's report, with the rest of what a provider's ticket needs.
#pragma once

#include <optional>

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/service.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

struct NodeEvidence {
  // Newest first. Unset if it could not be read.
  std::optional<v1::ListChecksResponse> history;
  // The run among its peers, which the report does not name.
  std::optional<v1::FleetReport> fleet;
};

Document NodeReportOf(const v1::Run& run, const NodeEvidence& evidence);

}  // namespace gpuferry::output
