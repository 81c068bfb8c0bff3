#include <algorithm>
#include <filesystem>

#include "client/commands/commands.h"
#include "client/commands/fleet_calls.h"
#include "client/commands/fleet_verdict.h"
#include "client/commands/live_run.h"
#include "client/commands/spec_flags.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace gpuferry {
namespace {

struct Request {
  SpecFlags spec;
  std::string hosts_file;
  std::string dns_name;
  FleetCall call;
  FleetVerdict verdict;
};

absl::StatusOr<std::vector<Target>> TargetsOf(const Request& request) {
  if (request.hosts_file.empty() == request.dns_name.empty())
    return BadInput("give either --hosts FILE or --dns NAME");
  if (!request.dns_name.empty()) return HostsOfName(request.dns_name);
  const absl::StatusOr<std::string> text = ReadFile(request.hosts_file);
  if (!text.ok()) return WithContext("--hosts", AsBadInput(text.status()));
  absl::StatusOr<std::vector<Target>> targets = ParseHosts(*text);
  RETURN_IF_ERROR(WithContext(Printable(request.hosts_file), targets.status()));
  return targets;
}

absl::StatusOr<int> RunOnFleet(const Context& context, Request& request) {
  RETURN_IF_ERROR(request.verdict.Prepare());
  FleetCall call = request.call;
  ASSIGN_OR_RETURN(call.spec, request.spec.Build());
  if (!call.spec.has_when_busy()) call.spec.set_when_busy(v1::WHEN_BUSY_SKIP);
  if (call.parallel == 0) return BadInput("--parallel: it must be above 0");
  if (call.max_age_seconds && !call.spec.has_check()) return BadInput("--max-age is for checks");
  ASSIGN_OR_RETURN(const std::vector<Target> targets, TargetsOf(request));
  call.connect = context.connect;
  // TLS is verified against the DNS name, since the certificates do not list the IP addresses.
  if (!request.dns_name.empty() && call.connect.tls_name.empty())
    call.connect.tls_name = Address::Parse(request.dns_name)->host;
  if (std::error_code error;
      !call.folder.empty() && (std::filesystem::create_directories(call.folder, error), error)) {
    return BadInput("--out: cannot make {}: {}", Quoted(call.folder), error.message());
  }
  CatchInterrupts();
  ASSIGN_OR_RETURN(std::vector<HostResult> hosts, CallFleet(targets, call, context.err));
  for (HostResult& host : hosts)
    host.error.set_message(request.spec.InTermsOfFlags(host.error.message(), call.spec));
  return request.verdict.Print(context, std::move(hosts));
}

Command CallingCommand(const Context& context, const std::string& name, v1::Experiment experiment,
                       std::string summary) {
  const auto request = std::make_shared<Request>();
  std::vector<Flag> flags = request->spec.For(experiment);
  // Here --out is the folder, so advise takes its output size from --spec.
  std::erase_if(flags, [](const Flag& flag) { return flag.name == "--out"; });
  flags.insert(
      flags.begin(),
      {{"--hosts", "FILE", "One host a line, each as --server takes it", Into(request->hosts_file)},
       {"--dns", "NAME[:PORT]", "Every address of this name, instead", Into(request->dns_name)},
       {"--out", "DIR", "Save each host's run there as HOST.json", Into(request->call.folder)},
       {"--max-age", "TIME", "For a busy GPU, accept a stored check this recent, such as 7d",
        Into(request->call.max_age_seconds, ParseSeconds)},
       {"--parallel", "N", "Hosts at once (256)", Into(request->call.parallel, ParseCount)}});
  for (Flag& flag : request->verdict.Flags()) flags.push_back(std::move(flag));
  return {.name = name,
          .summary = std::move(summary),
          .flags = std::move(flags),
          .action = [&context, request] { return RunOnFleet(context, *request); }};
}

}  // namespace

std::vector<Command> FleetCommands(const Context& context) {
  return {{.name = "fleet",
           .summary = "Check, run on or compare many hosts.",
           .examples = R"(Examples:
  gpuferry fleet check --hosts hosts.txt --max-age 7d --out results
  gpuferry fleet run transfer --sizes 256MiB --hosts hosts.txt
  gpuferry fleet compare results --group-by instance)",
           .subcommands = {CallingCommand(context, "check", v1::EXPERIMENT_CHECK,
                                          "Check every host, and name the slow ones."),
                           CallingCommand(context, "run", v1::EXPERIMENT_UNSPECIFIED,
                                          "Run one experiment on every host."),
                           FleetCompareCommand(context)}}};
}

}  // namespace gpuferry
