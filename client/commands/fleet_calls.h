#pragma once

#include "client/compare/host_result.h"
#include "client/connect/hosts_file.h"
#include "client/connect/options.h"
#include "client/display/terminal.h"

namespace gpuferry {

struct FleetCall {
  v1::RunSpec spec;
  ConnectOptions connect;
  // Where to save each host's run; empty for nowhere.
  std::string folder;
  std::optional<double> max_age_seconds;
  uint64_t parallel = 256;
};

// Runs the spec on all the hosts at once, with progress on standard error. Whatever becomes of one
// host is in its result; only a run that cannot be saved is an error.
absl::StatusOr<std::vector<HostResult>> CallFleet(const std::vector<Target>& targets,
                                                  const FleetCall& call, const Terminal& terminal);

}  // namespace gpuferry
