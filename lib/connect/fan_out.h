// Calling many daemons at once.
#pragma once

#include <atomic>
#include <cmath>
#include <set>

#include "lib/connect/connection.h"
#include "lib/connect/hosts_file.h"

namespace gpuferry::connect {

struct HostList {
  std::vector<Target> targets;
  // Its `out_of_time` says whether the user has interrupted the calls, and has to be set.
  ConnectOptions options;
  uint64_t parallel = 0;
};

// One host's turn.
class HostCall {
 public:
  HostCall(Target target, ConnectOptions options);

  const Target& target() const { return target_; }
  // To be called once. The timeout starts when the daemon has answered.
  absl::StatusOr<Connection*> Connect(double timeout_seconds);
  // Null unless Connect succeeded.
  const Connection* daemon() const { return daemon_.get(); }

  // After the timeout, or after Ctrl-C, a daemon that stays silent is given up.
  bool Overdue() const;
  void AllowAtLeast(double seconds);
  // Fails in either of those cases.
  absl::Status CheckInTime() const;

 private:
  Target target_;
  const std::function<bool()> interrupted_;
  ConnectOptions options_;
  std::atomic<double> deadline_ = INFINITY;
  std::unique_ptr<Connection> daemon_;
};

struct CalledHost {
  // About its history.
  std::string warning;
  // Whether it is an earlier host under another address.
  bool repeated = false;
};

// Calls `visit` with each host and its position, on several threads. After each, `progress` gets
// the positions that are not done, on one thread at a time.
std::vector<CalledHost> FanOut(
    const HostList& hosts, const std::function<void(size_t index, HostCall& call)>& visit,
    const std::function<void(const std::set<size_t>& pending)>& progress);

// How many of `wanted` hosts the limits on threads and memory allow at once.
size_t AffordableHosts(size_t wanted);

}  // namespace gpuferry::connect
