#include "client/commands/fleet_hosts.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "client/commands/interrupts.h"
#include "lib/base/clock.h"
#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/threads.h"
#include "lib/base/units.h"
#include "lib/connect/login_pacer.h"
#include "lib/model/checks.h"
#include "lib/model/errors.h"
#include "lib/model/run.h"
#include "lib/output/document/document.h"
#include "lib/output/text/progress.h"

namespace gpuferry {
namespace {

constexpr size_t kMostNamed = 5;

absl::StatusOr<std::vector<connect::Target>> ReadHostsFile(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return WithContext("--hosts", AsBadInput(text.status()));
  absl::StatusOr<std::vector<connect::Target>> targets = connect::ParseHosts(*text);
  RETURN_IF_ERROR(WithContext(Printable(path), targets.status()));
  return targets;
}

// How many hosts can be called at once. Each takes three threads and up to two ssh processes, and
// gRPC aborts if it cannot start its own threads or allocate.
size_t Affordable(size_t wanted, output::ProgressBar& bar) {
  constexpr size_t kForEachHost = 6;
  constexpr size_t kForTheRest = 64;
  if (wanted == 1) return 1;
  const size_t spare = SpareThreads(kForEachHost * wanted + kForTheRest);
  const size_t hosts = std::max(spare, kForTheRest + kForEachHost) - kForTheRest;
  if (hosts / kForEachHost < wanted) {
    bar.Say(fmt::format("the limits on threads and memory here allow {} at a time",
                        Counted(hosts / kForEachHost, "host")));
  }
  return hosts / kForEachHost;
}

// Each warning once, for all the hosts that gave it.
void SayWarnings(const std::vector<connect::Target>& targets,
                 const std::vector<std::string>& warnings, bool details, output::ProgressBar& bar) {
  std::map<std::string, std::vector<std::string>> hosts;
  for (size_t i = 0; i < targets.size(); ++i) {
    if (!warnings[i].empty()) hosts[warnings[i]].push_back(targets[i].name);
  }
  for (const auto& [warning, names] : hosts)
    bar.Say(fmt::format("warning: {}: {}",
                        output::SomeInWords(names, details ? SIZE_MAX : kMostNamed), warning));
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
  HostList hosts{.connect = context.connect, .parallel = parallel_};
  ASSIGN_OR_RETURN(hosts.targets,
                   file_.empty() ? connect::HostsOfName(dns_name_) : ReadHostsFile(file_));
  // TLS is verified against the DNS name, since the certificates do not list the IP addresses.
  if (!dns_name_.empty() && hosts.connect.tls_name.empty())
    hosts.connect.tls_name = Address::Parse(dns_name_)->host;
  return hosts;
}

HostCall::HostCall(connect::Target target, connect::ConnectOptions options)
    : target_(std::move(target)), options_(std::move(options)) {
  options_.server = target_.address;
  options_.local = false;
  options_.ssh_interactive = false;
  options_.reconnect_seconds = std::min(options_.reconnect_seconds, options_.connect_seconds);
  options_.out_of_time = [this] { return Interrupted() || Overdue(); };
}

absl::StatusOr<connect::Connection*> HostCall::Connect(double timeout_seconds) {
  RETURN_IF_ERROR(CheckInTime());
  ASSIGN_OR_RETURN(daemon_, connect::Connection::Open(options_, connect::ConnectPurpose::kMeasure));
  deadline_ = SystemClock().Now() + timeout_seconds;
  return daemon_.get();
}

bool HostCall::Overdue() const { return SystemClock().Now() > deadline_; }

void HostCall::AllowAtLeast(double seconds) {
  deadline_ = std::max(deadline_.load(), SystemClock().Now() + seconds);
}

absl::Status HostCall::CheckInTime() const {
  if (Interrupted()) return absl::CancelledError("interrupted");
  return Overdue() ? absl::DeadlineExceededError("it did not finish within --timeout")
                   : absl::OkStatus();
}

std::vector<bool> CallHosts(const Context& context, const HostList& hosts,
                            const std::function<void(size_t index, HostCall& call)>& visit) {
  CatchInterrupts();
  const std::vector<connect::Target>& targets = hosts.targets;
  std::vector<std::string> warnings(targets.size());
  std::vector<std::string> machines(targets.size());
  std::mutex mutex;
  std::set<size_t> pending;
  for (size_t i = 0; i < targets.size(); ++i) pending.insert(i);
  connect::LoginPacer logins(SystemClock(), Interrupted);
  connect::ConnectOptions options = hosts.connect;
  options.ssh_logins = &logins;
  output::ProgressBar bar(context.err);
  bar.Update(0, Counted(targets.size(), "host"));

  const size_t parallel = Affordable(std::min<uint64_t>(hosts.parallel, targets.size()), bar);
  ForEachInParallel(targets.size(), parallel, [&](size_t i) {
    HostCall call(targets[i], options);
    visit(i, call);
    if (call.daemon() != nullptr) {
      warnings[i] = call.daemon()->devices().history().message();
      machines[i] = MachineOf(call.daemon()->devices().environment());
    }
    const std::lock_guard guard(mutex);
    pending.erase(i);
    const size_t done = targets.size() - pending.size();
    bar.Update(
        static_cast<double>(done) / static_cast<double>(targets.size()),
        fmt::format("{}/{} hosts{}", done, targets.size(),
                    pending.empty() ? "" : ", waiting for " + targets[*pending.begin()].name));
  });
  std::vector<bool> repeated(targets.size());
  std::set<std::string_view> seen;
  for (size_t i = 0; i < targets.size(); ++i) {
    repeated[i] = !machines[i].empty() && !seen.insert(machines[i]).second;
    if (repeated[i]) warnings[i] = "an earlier host has the same GPUs, so the two count as one";
  }
  SayWarnings(targets, warnings, context.details, bar);
  return repeated;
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
