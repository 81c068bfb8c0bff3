// Running one spec on every host.
#pragma once

#include "client/commands/fleet_hosts.h"
#include "lib/analysis/fleet/host_result.h"
#include "lib/saved/results_folder.h"

namespace gpuferry {

struct FleetRun {
  v1::RunSpec spec;
  std::optional<double> max_age_seconds;
};

// Whatever becomes of one host is in its result, and in its file.
std::vector<fleet::HostResult> RunOnHosts(const Context& context, const HostList& hosts,
                                          const FleetRun& request, saved::ResultsFolder& folder);

}  // namespace gpuferry
