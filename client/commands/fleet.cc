#include <algorithm>

#include "client/commands/commands.h"
#include "client/commands/fleet_calls.h"
#include "client/commands/fleet_queries.h"
#include "client/commands/fleet_verdict.h"
#include "client/commands/spec_flags.h"
#include "lib/base/units.h"

namespace gpuferry {
namespace {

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
  return {.name = name,
          .summary = std::move(summary),
          .flags = std::move(flags),
          .action = [&context, request] { return RunOnFleet(context, *request); }};
}

}  // namespace

std::vector<Command> FleetCommands(const Context& context) {
  return {{.name = "fleet",
           .summary = "Check, run on, list or compare many hosts.",
           .examples = R"(Examples:
  gpuferry fleet check --hosts hosts.txt --max-age 7d --out results
  gpuferry fleet run transfer --sizes 256MiB --hosts hosts.txt
  gpuferry fleet history --hosts hosts.txt --since 30d
  gpuferry fleet compare results --group-by instance)",
           .subcommands = {CallingCommand(context, "check", v1::EXPERIMENT_CHECK,
                                          "Check every host, and name the slow ones."),
                           CallingCommand(context, "run", v1::EXPERIMENT_UNSPECIFIED,
                                          "Run one experiment on every host."),
                           FleetCompareCommand(context), FleetDevicesCommand(context),
                           FleetHistoryCommand(context), FleetBaselineCommand(context)}}};
}

}  // namespace gpuferry
