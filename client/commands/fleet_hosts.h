// The first half of every fleet command: which hosts there are, and calling them all at once.
#pragma once

#include <atomic>
#include <cmath>

#include "client/commands/context.h"
#include "lib/connect/hosts_file.h"

namespace gpuferry {

struct HostList {
  std::vector<connect::Target> targets;
  connect::ConnectOptions connect;
  uint64_t parallel = 0;
};

// --hosts, --dns and --parallel.
class HostFlags {
 public:
  // They refer to this object.
  std::vector<Flag> Flags();
  absl::StatusOr<HostList> Resolve(const Context& context) const;

 private:
  std::string file_;
  std::string dns_name_;
  uint64_t parallel_ = 256;
};

// One host's turn.
class HostCall {
 public:
  HostCall(connect::Target target, connect::ConnectOptions options);

  const connect::Target& target() const { return target_; }
  // To be called once. The timeout starts when the daemon has answered.
  absl::StatusOr<connect::Connection*> Connect(double timeout_seconds);
  // Null unless Connect succeeded.
  const connect::Connection* daemon() const { return daemon_.get(); }

  // After the timeout, or after Ctrl-C, a daemon that stays silent is given up.
  bool Overdue() const;
  void AllowAtLeast(double seconds);
  // Fails in either of those cases.
  absl::Status CheckInTime() const;

 private:
  connect::Target target_;
  connect::ConnectOptions options_;
  std::atomic<double> deadline_ = INFINITY;
  std::unique_ptr<connect::Connection> daemon_;
};

// Calls `visit` with each host and its position, on several threads. Progress, and the hosts'
// warnings about their histories, go to standard error. It catches Ctrl-C. Returns, for each host,
// whether it is an earlier one under another address.
std::vector<bool> CallHosts(const Context& context, const HostList& hosts,
                            const std::function<void(size_t index, HostCall& call)>& visit);

// Whether the host could not be reached, did not answer in time, or did not allow the call.
bool IsUnreachable(const absl::Status& error);
v1::RunError RunErrorOf(const absl::Status& error);

}  // namespace gpuferry
