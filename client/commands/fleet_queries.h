// The fleet commands that put no work on a GPU, and what they share.
#pragma once

#include <algorithm>

#include "client/commands/fleet_hosts.h"

namespace gpuferry {

Command FleetDevicesCommand(const Context& context);
Command FleetHistoryCommand(const Context& context);
Command FleetBaselineCommand(const Context& context);

// The flags of HostFlags, and --timeout.
class FleetQuery {
 public:
  // They refer to this object.
  std::vector<Flag> Flags();

  // Each host's rows of fleet.proto, with its names. `ask` adds a host's rows. If the host cannot
  // be asked, or `ask` fails, `failure` makes one more, and that gets the error.
  template <typename Row>
  absl::StatusOr<std::vector<std::vector<Row>>> Collect(
      const Context& context,
      const std::function<absl::Status(HostCall&, connect::Connection&, std::vector<Row>&)>& ask,
      const std::function<Row(bool unreachable)>& failure) const {
    ASSIGN_OR_RETURN(const HostList hosts, Resolve(context));
    std::vector<std::vector<Row>> by_host(hosts.targets.size());
    const auto visit = [&](size_t index, HostCall& call) {
      std::vector<Row>& rows = by_host[index];
      const absl::StatusOr<connect::Connection*> daemon = call.Connect(timeout_seconds_);
      if (const absl::Status status = daemon.ok() ? ask(call, **daemon, rows) : daemon.status();
          !status.ok()) {
        const v1::RunError error = ErrorOfHost(call.target(), status);
        Row& row = rows.emplace_back(failure(IsUnreachable(status)));
        row.set_message(error.message());
        if (error.has_reason()) row.set_reason(error.reason());
        if (error.has_fault()) row.set_fault(error.fault());
      }
      for (Row& row : rows) {
        row.set_host(NameOfHost(call.target()));
        if (!daemon.ok()) continue;
        row.set_host_name((*daemon)->devices().environment().host());
        row.set_simulated((*daemon)->devices().simulated());
      }
    };
    const std::vector<bool> repeated = CallHosts(context, hosts, visit);
    std::vector<std::vector<Row>> machines;
    for (size_t i = 0; i < by_host.size(); ++i) {
      if (!repeated[i]) machines.push_back(std::move(by_host[i]));
    }
    return machines;
  }

 private:
  static std::string NameOfHost(const connect::Target& target);
  // Without the host's address, so that one line can give it for many hosts.
  static v1::RunError ErrorOfHost(const connect::Target& target, const absl::Status& error);
  absl::StatusOr<HostList> Resolve(const Context& context) const;

  HostFlags hosts_;
  double timeout_seconds_ = 30;
};

// The first of 1, 4 and 3 that any row gives.
template <typename Rows, typename StatusOfRow>
ExitStatus WorstExitStatus(const Rows& rows, const StatusOfRow& status_of) {
  for (const ExitStatus status : {kExitVerdict, kExitRunFailed, kExitUnreachable}) {
    if (std::ranges::count(rows, status, status_of) > 0) return status;
  }
  return kExitFine;
}

}  // namespace gpuferry
