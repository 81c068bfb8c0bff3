// Asking every host one thing, for the fleet commands that put no work on a GPU.
#pragma once

#include "client/commands/fleet_hosts.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry {

// The flags of HostFlags, and --timeout. They refer to this object.
struct FleetQuery {
  std::vector<Flag> Flags() {
    std::vector<Flag> flags = hosts.Flags();
    flags.push_back({"--timeout", "TIME", "Give up on a host after this long (30s)",
                     Into(timeout_seconds, ParseSeconds)});
    return flags;
  }

  HostFlags hosts;
  double timeout_seconds = 30;
};

// Each machine's rows of fleet.proto, with its names. `ask` adds a host's rows. If the host cannot
// be asked, or `ask` fails, `failure` makes one more, and that gets the error.
template <typename Row>
absl::StatusOr<std::vector<std::vector<Row>>> Collect(
    const Context& context, const FleetQuery& query,
    const std::function<absl::Status(HostCall&, connect::Connection&, std::vector<Row>&)>& ask,
    const std::function<Row(bool unreachable)>& failure) {
  if (query.timeout_seconds <= 0) return BadInput("--timeout: it must be above 0");
  ASSIGN_OR_RETURN(HostList hosts, query.hosts.Resolve(context));
  // The first answer is all that `fleet devices` waits for, so the timeout has to cover it.
  hosts.options.connect_seconds = std::min(hosts.options.connect_seconds, query.timeout_seconds);
  std::vector<std::vector<Row>> by_host(hosts.targets.size());
  const auto called = CallHosts(context, hosts, [&](size_t index, HostCall& call) {
    std::vector<Row>& rows = by_host[index];
    const absl::StatusOr<connect::Connection*> daemon = call.Connect(query.timeout_seconds);
    if (const absl::Status status = daemon.ok() ? ask(call, **daemon, rows) : daemon.status();
        !status.ok()) {
      const v1::RunError error = RunErrorOf(status);
      Row& row = rows.emplace_back(failure(IsUnreachable(status)));
      row.set_message(error.message());
      if (error.has_reason()) row.set_reason(error.reason());
      if (error.has_fault()) row.set_fault(error.fault());
    }
    for (Row& row : rows) {
      row.set_host(CleanUtf8(call.target().name));
      if (!daemon.ok()) continue;
      row.set_host_name((*daemon)->devices().environment().host());
      row.set_simulated((*daemon)->devices().simulated());
    }
  });
  for (size_t i = 0; i < by_host.size(); ++i) {
    if (called[i].repeated) by_host[i].clear();
  }
  std::erase_if(by_host, [](const std::vector<Row>& rows) { return rows.empty(); });
  return by_host;
}

// The first of 1, 4 and 3 that any row gives.
template <typename Rows, typename StatusOfRow>
ExitStatus WorstExitStatus(const Rows& rows, const StatusOfRow& status_of) {
  for (const ExitStatus status : {kExitVerdict, kExitRunFailed, kExitUnreachable}) {
    if (std::ranges::count(rows, status, status_of) > 0) return status;
  }
  return kExitFine;
}

}  // namespace gpuferry
