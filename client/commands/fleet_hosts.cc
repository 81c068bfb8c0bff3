#include "client/commands/fleet_hosts.h"

#include <algorithm>
#include <map>
#include <set>

#include "client/commands/interrupts.h"
#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/errors.h"
#include "lib/model/run.h"
#include "lib/output/text/progress.h"

namespace gpuferry {
namespace {

absl::StatusOr<std::vector<connect::Target>> ReadHostsFile(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return WithContext("--hosts", AsBadInput(text.status()));
  absl::StatusOr<std::vector<connect::Target>> targets = connect::ParseHosts(*text);
  RETURN_IF_ERROR(WithContext(Printable(path), targets.status()));
  return targets;
}

}  // namespace

std::vector<Flag> HostFlags::Flags() {
  return {{"--hosts", "FILE", "One host a line, each as --server takes it", Into(file_)},
          {"--dns", "NAME[:PORT]", "Every address of this name, instead", Into(dns_name_)},
          {"--parallel", "N", "Hosts at once (256)", Into(parallel_, ParseCount)}};
}

absl::StatusOr<HostList> HostFlags::Resolve(const Context& context) const {
  if (parallel_ == 0) return BadInput("--parallel: it must be above 0");
  if (file_.empty() == dns_name_.empty()) return BadInput("give either --hosts FILE or --dns NAME");
  HostList hosts{.options = context.connect, .parallel = parallel_};
  ASSIGN_OR_RETURN(hosts.targets,
                   file_.empty() ? connect::HostsOfName(dns_name_) : ReadHostsFile(file_));
  // TLS is verified against the DNS name, since the certificates do not list the IP addresses.
  if (!dns_name_.empty() && hosts.options.tls_name.empty())
    hosts.options.tls_name = Address::Parse(dns_name_)->host;
  return hosts;
}

std::vector<connect::CalledHost> CallHosts(
    const Context& context, HostList hosts,
    const std::function<void(size_t index, HostCall& call)>& visit) {
  CatchInterrupts();
  hosts.options.out_of_time = Interrupted;
  const size_t count = hosts.targets.size();
  output::ProgressBar bar(context.err);
  bar.Update(0, Counted(count, "host"));
  const size_t wanted = std::min<uint64_t>(hosts.parallel, count);
  hosts.parallel = connect::AffordableHosts(wanted);
  if (hosts.parallel < wanted) {
    bar.Say(fmt::format("the limits on threads and memory here allow {} at a time",
                        Counted(hosts.parallel, "host")));
  }
  auto called = connect::FanOut(hosts, visit, [&](const std::set<size_t>& pending) {
    const size_t done = count - pending.size();
    bar.Update(static_cast<double>(done) / static_cast<double>(count),
               fmt::format(
                   "{}/{} hosts{}", done, count,
                   pending.empty() ? "" : ", waiting for " + hosts.targets[*pending.begin()].name));
  });

  constexpr size_t kMostNamed = 5;
  std::map<std::string, std::vector<std::string>> warned;
  for (size_t i = 0; i < count; ++i) {
    warned[called[i].repeated ? "an earlier host has the same GPUs, so the two count as one"
                              : called[i].warning]
        .push_back(hosts.targets[i].name);
  }
  warned.erase("");
  for (const auto& [warning, names] : warned)
    bar.Say(fmt::format("warning: {}: {}",
                        SomeInWords(names, context.details ? SIZE_MAX : kMostNamed), warning));
  return called;
}

bool IsUnreachable(const absl::Status& error) { return ExitStatusOf(error) == kExitUnreachable; }

v1::RunError RunErrorOf(const absl::Status& error) {
  v1::RunError result;
  // Without a reason it is not a daemon's answer, and nobody can say whose fault it is.
  if (ReasonOf(error) != v1::ERROR_REASON_UNSPECIFIED)
    result = EndedBy(v1::RUN_STATE_FAILED, error).error();
  result.set_message(CleanUtf8(MessageOf(error)));
  return result;
}

}  // namespace gpuferry
