#include "client/compare/host_result.h"

#include "common/model/names.h"

namespace gpuferry {

HostResult HostResult::Of(v1::Run run) {
  HostResult result{.host = run.has_target() ? run.target() : run.environment().host(),
                    .error = run.error()};
  if (result.host.empty()) result.host = run.id();
  if (run.state() != v1::RUN_STATE_SUCCEEDED)
    result.status =
        run.state() == v1::RUN_STATE_BUSY ? v1::HOST_STATUS_BUSY : v1::HOST_STATUS_FAILED;
  if (result.error.message().empty()) result.error.set_message("the run is " + NameOf(run.state()));
  result.run = std::move(run);
  return result;
}

std::vector<HostResult> HostResult::OfAll(std::vector<v1::Run> runs) {
  std::vector<HostResult> hosts;
  hosts.reserve(runs.size());
  for (v1::Run& run : runs) hosts.push_back(Of(std::move(run)));
  return hosts;
}

}  // namespace gpuferry
