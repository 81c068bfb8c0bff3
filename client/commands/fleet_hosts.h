// The first half of every fleet command: which hosts there are, and calling them all at once.
#pragma once

#include "client/commands/context.h"
#include "lib/connect/fan_out.h"

namespace gpuferry {

using connect::HostCall;
using connect::HostList;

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

// As connect::FanOut, with progress and the hosts' warnings on standard error. It catches Ctrl-C.
std::vector<connect::CalledHost> CallHosts(
    const Context& context, HostList hosts,
    const std::function<void(size_t index, HostCall& call)>& visit);

// Whether the host could not be reached, did not answer in time, or did not allow the call.
bool IsUnreachable(const absl::Status& error);
v1::RunError RunErrorOf(const absl::Status& error);

}  // namespace gpuferry
