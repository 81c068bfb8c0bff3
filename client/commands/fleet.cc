// fleet check and fleet run: one spec on every host.

#include <algorithm>

#include "client/commands/commands.h"
#include "client/commands/fleet_hosts.h"
#include "client/commands/fleet_verdict.h"
#include "client/commands/interrupts.h"
#include "client/commands/spec_flags.h"
#include "lib/analysis/fleet/digest.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/saved/results_folder.h"

namespace gpuferry {
namespace {

struct FleetRun {
  v1::RunSpec spec;
  std::optional<double> max_age_seconds;
};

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

// Whatever becomes of one host is in its result, and in its file.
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

struct FleetRequest {
  SpecFlags spec;
  HostFlags hosts;
  std::string folder;
  std::optional<double> max_age_seconds;
  FleetVerdict verdict;
};

absl::StatusOr<int> RunOnFleet(const Context& context, FleetRequest& request) {
  RETURN_IF_ERROR(request.verdict.Prepare());
  FleetRun run{.max_age_seconds = request.max_age_seconds};
  ASSIGN_OR_RETURN(run.spec, request.spec.Build());
  RETURN_IF_ERROR(request.spec.CheckComplete(run.spec));
  if (!run.spec.has_when_busy()) run.spec.set_when_busy(v1::WHEN_BUSY_SKIP);
  if (run.spec.has_replay()) run.spec.mutable_replay()->set_what_if(true);
  if (run.max_age_seconds && !run.spec.has_check()) return BadInput("--max-age is for checks");
  ASSIGN_OR_RETURN(const HostList hosts, request.hosts.Resolve(context));

  saved::ResultsFolder folder(request.folder);
  std::vector<fleet::HostResult> results = RunOnHosts(context, hosts, run, folder);
  for (fleet::HostResult& host : results)
    host.error.set_message(request.spec.InTermsOfFlags(host.error.message(), run.spec));
  absl::StatusOr<int> outcome = request.verdict.Print(context, std::move(results));
  if (folder.status().ok()) return outcome;
  PrintError(folder.status());
  if (outcome.ok() && *outcome != kExitVerdict) return kExitRunFailed;
  return outcome;
}

Command CallingCommand(const Context& context, const std::string& name, v1::Experiment experiment,
                       std::string summary) {
  const auto request = std::make_shared<FleetRequest>();
  std::vector<Flag> flags = request->hosts.Flags();
  flags.insert(
      flags.end(),
      {{"--out", "DIR", "Save each host's run there as HOST.json", Into(request->folder)},
       {"--max-age", "TIME", "For a busy GPU, accept a stored check this recent, such as 7d",
        Into(request->max_age_seconds, ParseSeconds)}});
  std::ranges::move(request->spec.For(experiment, /*reserved=*/"--out"), std::back_inserter(flags));
  std::ranges::move(request->verdict.Flags(), std::back_inserter(flags));
  Command command{.name = name,
                  .summary = std::move(summary),
                  .flags = std::move(flags),
                  .action = [&context, request] { return RunOnFleet(context, *request); }};
  if (experiment == v1::EXPERIMENT_UNSPECIFIED) request->spec.AddTopics(command);
  return command;
}

}  // namespace

std::vector<Command> FleetCommands(const Context& context) {
  return {{.name = "fleet",
           .summary = "Check, run on, list or compare many hosts.",
           .examples = R"(Examples:
  gpuferry fleet check --hosts hosts.txt --max-age 7d --out results
  gpuferry fleet run transfer --sizes 256MiB --hosts hosts.txt
  gpuferry fleet health --hosts hosts.txt --only-bad
  gpuferry fleet history --hosts hosts.txt --since 30d
  gpuferry fleet compare results --group-by instance)",
           .subcommands = {CallingCommand(context, "check", v1::EXPERIMENT_CHECK,
                                          "Check every host, and name the slow ones."),
                           CallingCommand(context, "run", v1::EXPERIMENT_UNSPECIFIED,
                                          "Run one experiment on every host."),
                           FleetCompareCommand(context), FleetDevicesCommand(context),
                           FleetTopCommand(context), FleetHealthCommand(context),
                           FleetHistoryCommand(context), FleetBaselineCommand(context)}}};
}

}  // namespace gpuferry
