#include "client/commands/fleet_queries.h"

#include <absl/strings/str_replace.h>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/times.h"

namespace gpuferry {

std::vector<Flag> FleetQuery::Flags() {
  std::vector<Flag> flags = hosts_.Flags();
  flags.push_back({"--timeout", "TIME", "Give up on a host after this long (30s)",
                   Into(timeout_seconds_, ParseSeconds)});
  return flags;
}

std::string FleetQuery::NameOfHost(const connect::Target& target) { return CleanUtf8(target.name); }

v1::RunError FleetQuery::ErrorOfHost(const connect::Target& target, const absl::Status& error) {
  return RunErrorOf(WithMessage(
      error, absl::StrReplaceAll(MessageOf(error), {{"cannot reach " + target.address.ToString(),
                                                     "cannot reach it"}})));
}

absl::StatusOr<HostList> FleetQuery::Resolve(const Context& context) const {
  if (timeout_seconds_ <= 0) return BadInput("--timeout: it must be above 0");
  ASSIGN_OR_RETURN(HostList hosts, hosts_.Resolve(context));
  // The first answer is all that `fleet devices` waits for, so the timeout has to cover it.
  hosts.connect.connect_seconds = std::min(hosts.connect.connect_seconds, timeout_seconds_);
  return hosts;
}

}  // namespace gpuferry
