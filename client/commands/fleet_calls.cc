#include "client/commands/fleet_calls.h"

#include <algorithm>

#include "client/commands/interrupts.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry {
namespace {

constexpr double kCheckSeconds = 30;
constexpr double kRunSeconds = 600;
// For fetching stored checks, even if waiting for the GPUs has used up the timeout.
constexpr double kStoredSeconds = 2;

struct HostAnswer {
  v1::Run to_save;
  // One, or two if some of its GPUs were measured and stored checks stand in for the others.
  std::vector<fleet::HostResult> results;
};

void SetTimedOut(double timeout, v1::Run& run) {
  const bool never_began = !run.has_plan();
  run.set_state(never_began ? v1::RUN_STATE_BUSY : v1::RUN_STATE_FAILED);
  run.mutable_error()->set_reason(never_began ? v1::ERROR_REASON_GPU_BUSY
                                              : v1::ERROR_REASON_TIMEOUT);
  if (!never_began) run.mutable_error()->set_fault(v1::FAULT_REQUEST);
  run.mutable_error()->set_message(fmt::format(
      "{} after {}", never_began ? "it was still waiting for its turn" : "it had not finished",
      FormatSeconds(timeout)));
}

fleet::HostResult ResultOfError(const connect::Target& target, const absl::Status& error) {
  return {.host = target.name,
          .status = IsUnreachable(error) ? v1::HOST_STATUS_UNREACHABLE : v1::HOST_STATUS_FAILED,
          .error = RunErrorOf(error)};
}

absl::StatusOr<HostAnswer> Ask(HostCall& call, const FleetRun& request) {
  // Unlike a run's own timeout, this also covers the wait in that host's queue.
  const double timeout = request.spec.has_timeout_seconds() ? request.spec.timeout_seconds()
                         : request.spec.has_check()         ? kCheckSeconds
                                                            : kRunSeconds;
  ASSIGN_OR_RETURN(connect::Connection * daemon, call.Connect(timeout));
  const connect::RunListener listener{
      .should_cancel = [&] { return Interrupted() || call.Overdue(); }};
  ASSIGN_OR_RETURN(v1::Run run, daemon->Execute(request.spec, listener));
  if (run.state() == v1::RUN_STATE_CANCELLED && call.Overdue()) SetTimedOut(timeout, run);
  run.set_target(CleanUtf8(call.target().name));
  HostAnswer answer{run, {fleet::HostResult::Of(run)}};
  if (!request.max_age_seconds ||
      (run.state() != v1::RUN_STATE_BUSY && run.state() != v1::RUN_STATE_SUCCEEDED))
    return answer;

  call.AllowAtLeast(kStoredSeconds);
  const absl::StatusOr<v1::GetStoredChecksResponse> checks =
      daemon->GetStoredChecks(run.id(), *request.max_age_seconds);
  if (!checks.ok() && !run.has_verdict()) return checks.status();
  // The verdicts on the GPUs that were free still stand.
  if (!checks.ok()) answer.results.push_back(ResultOfError(call.target(), checks.status()));
  if (!checks.ok() || !checks->has_stored()) return answer;
  const auto named = [&](v1::Run part) {
    part.set_target(run.target());
    return part;
  };
  answer = {named(checks->run()), {fleet::HostResult::Of(named(checks->stored()))}};
  answer.results[0].status = v1::HOST_STATUS_STORED;
  if (checks->has_measured())
    answer.results.push_back(fleet::HostResult::Of(named(checks->measured())));
  return answer;
}

}  // namespace

std::vector<fleet::HostResult> RunOnHosts(const Context& context, const HostList& hosts,
                                          const FleetRun& request, saved::ResultsFolder& folder) {
  std::vector<std::vector<fleet::HostResult>> by_host(hosts.targets.size());
  CallHosts(context, hosts, [&](size_t index, HostCall& call) {
    absl::StatusOr<HostAnswer> answer = Ask(call, request);
    if (answer.ok()) {
      folder.Save(call.target().name, answer->to_save);
      by_host[index] = std::move(answer->results);
    } else {
      folder.MarkMissed(
          call.target().name, request.spec,
          saved::MissedCallOf(RunErrorOf(answer.status()), IsUnreachable(answer.status())));
      by_host[index] = {ResultOfError(call.target(), answer.status())};
    }
  });
  std::vector<fleet::HostResult> results;
  for (std::vector<fleet::HostResult>& each : by_host)
    std::ranges::move(each, std::back_inserter(results));
  return results;
}

}  // namespace gpuferry
