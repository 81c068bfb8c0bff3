#include "lib/connect/fan_out.h"

#include <algorithm>
#include <mutex>

#include "lib/base/clock.h"
#include "lib/base/threads.h"
#include "lib/connect/login_pacer.h"
#include "lib/model/checks.h"

namespace gpuferry::connect {

HostCall::HostCall(Target target, ConnectOptions options)
    : target_(std::move(target)), interrupted_(options.out_of_time), options_(std::move(options)) {
  options_.server = target_.address;
  options_.local = false;
  options_.ssh_interactive = false;
  options_.address_in_errors = false;
  options_.reconnect_seconds = std::min(options_.reconnect_seconds, options_.connect_seconds);
  options_.out_of_time = [this] { return interrupted_() || Overdue(); };
}

absl::StatusOr<Connection*> HostCall::Connect(double timeout_seconds) {
  RETURN_IF_ERROR(CheckInTime());
  ASSIGN_OR_RETURN(daemon_, Connection::Open(options_, ConnectPurpose::kMeasure));
  deadline_ = SystemClock().Now() + timeout_seconds;
  return daemon_.get();
}

bool HostCall::Overdue() const { return SystemClock().Now() > deadline_; }

void HostCall::AllowAtLeast(double seconds) {
  deadline_ = std::max(deadline_.load(), SystemClock().Now() + seconds);
}

absl::Status HostCall::CheckInTime() const {
  if (interrupted_()) return absl::CancelledError("interrupted");
  return Overdue() ? absl::DeadlineExceededError("it did not finish within --timeout")
                   : absl::OkStatus();
}

std::vector<CalledHost> FanOut(
    const HostList& hosts, const std::function<void(size_t index, HostCall& call)>& visit,
    const std::function<void(const std::set<size_t>& pending)>& progress) {
  const size_t count = hosts.targets.size();
  std::vector<CalledHost> called(count);
  std::vector<std::string> machines(count);
  std::mutex mutex;
  std::set<size_t> pending;
  for (size_t i = 0; i < count; ++i) pending.insert(i);
  LoginPacer logins(SystemClock(), hosts.options.out_of_time);
  ConnectOptions options = hosts.options;
  options.ssh_logins = &logins;
  ForEachInParallel(count, hosts.parallel, [&](size_t i) {
    HostCall call(hosts.targets[i], options);
    visit(i, call);
    if (call.daemon() != nullptr) {
      called[i].warning = call.daemon()->devices().history().message();
      machines[i] = MachineOf(call.daemon()->devices().environment());
    }
    const std::lock_guard guard(mutex);
    pending.erase(i);
    progress(pending);
  });
  std::set<std::string_view> seen;
  for (size_t i = 0; i < count; ++i)
    called[i].repeated = !machines[i].empty() && !seen.insert(machines[i]).second;
  return called;
}

// Each takes three threads and up to two ssh processes, and gRPC aborts if it cannot start its own
// threads or allocate.
size_t AffordableHosts(size_t wanted) {
  constexpr size_t kForEachHost = 6;
  constexpr size_t kForTheRest = 64;
  if (wanted == 1) return 1;
  const size_t spare = SpareThreads(kForEachHost * wanted + kForTheRest);
  return (std::max(spare, kForTheRest + kForEachHost) - kForTheRest) / kForEachHost;
}

}  // namespace gpuferry::connect
