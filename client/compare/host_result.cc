#include "client/compare/host_result.h"

#include "common/model/names.h"
#include "common/model/times.h"

namespace gpuferry {

HostResult HostResult::Of(v1::Run run) {
  HostResult result{.host = run.has_target() ? run.target() : run.environment().host(),
                    .error = run.error()};
  if (result.host.empty()) result.host = run.id();
  if (run.state() != v1::RUN_STATE_SUCCEEDED)
    result.status =
        run.state() == v1::RUN_STATE_BUSY ? v1::HOST_STATUS_BUSY : v1::HOST_STATUS_FAILED;
  if (run.has_missed_call()) {
    // What it measured before says nothing about it now.
    result.status =
        run.missed_call().unreachable() ? v1::HOST_STATUS_UNREACHABLE : v1::HOST_STATUS_FAILED;
    result.error = run.missed_call().error();
    result.error.set_message(fmt::format(
        "{} (at {}{})", result.error.message(), FormatTime(run.missed_call().time()),
        run.id().empty() ? "" : "; its last result is from " + FormatTime(run.end_time())));
    run.clear_measurements();
    run.clear_findings();
    run.clear_verdict();
  }
  if (result.error.message().empty()) result.error.set_message("the run is " + NameOf(run.state()));
  result.run = std::move(run);
  return result;
}

}  // namespace gpuferry
