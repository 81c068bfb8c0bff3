// Running one spec on every host.
#pragma once

#include "client/commands/fleet_hosts.h"
#include "client/commands/results_folder.h"
#include "client/compare/host_result.h"

namespace gpuferry {

struct FleetRun {
  v1::RunSpec spec;
  std::optional<double> max_age_seconds;
};

// Whatever becomes of one host is in its result, and in its file.
std::vector<HostResult> RunOnHosts(const Context& context, const HostList& hosts,
                                   const FleetRun& request, ResultsFolder& folder);

}  // namespace gpuferry
