#include <algorithm>

#include "lib/analysis/fleet/digest.h"
#include "lib/model/causes.h"
#include "lib/model/names.h"
#include "lib/model/times.h"

namespace gpuferry::fleet {
namespace {

v1::HostStatus StatusOf(const v1::MissedCall& call) {
  if (call.unreachable()) return v1::HOST_STATUS_UNREACHABLE;
  return call.error().reason() == v1::ERROR_REASON_GPU_BUSY ? v1::HOST_STATUS_BUSY
                                                            : v1::HOST_STATUS_FAILED;
}

// An earlier pass says nothing about the host now. An earlier fault stands until a run clears it.
void TakeMissedCall(v1::Run& run, HostResult& result) {
  if (run.error().fault() != v1::FAULT_GPU) {
    result.status = StatusOf(run.missed_call());
    result.error = run.missed_call().error();
    result.error.set_message(fmt::format(
        "{} (at {}{})", result.error.message(), FormatTime(run.missed_call().time()),
        run.id().empty() ? "" : "; its last result is from " + FormatTime(run.end_time())));
  }
  run.clear_measurements();
  auto& findings = *run.mutable_findings();
  findings.erase(std::remove_if(findings.begin(), findings.end(),
                                [](const v1::Finding& finding) {
                                  return !NeedsAction(finding.verdict(), finding.likely_cause());
                                }),
                 findings.end());
  if (findings.empty()) run.clear_verdict();
}

}  // namespace

HostResult HostResult::Of(v1::Run run) {
  HostResult result{.host = run.has_target() ? run.target() : run.environment().host(),
                    .error = run.error()};
  if (result.host.empty()) result.host = run.id();
  if (run.state() != v1::RUN_STATE_SUCCEEDED)
    result.status =
        run.state() == v1::RUN_STATE_BUSY ? v1::HOST_STATUS_BUSY : v1::HOST_STATUS_FAILED;
  if (run.has_missed_call()) TakeMissedCall(run, result);
  if (result.error.message().empty()) result.error.set_message("the run is " + NameOf(run.state()));
  result.run = std::move(run);
  return result;
}

}  // namespace gpuferry::fleet
