#include "server/daemon/runs/caller.h"

#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/users.h"
#include "lib/model/errors.h"

namespace gpuferry {

Caller LocalCaller(uid_t uid, bool in_operators_group) {
  std::string name = CleanUtf8(UserName(uid).value_or(""));
  if (name.empty() || name == kTokenCaller || name == kCertificateCaller ||
      name == kAnonymousCaller)
    name = std::to_string(uid);
  return {name, uid == 0 || uid == geteuid() || in_operators_group, uid};
}

Caller CallerOf(const v1::Run& run) {
  const std::string& name = run.user();
  if (name.empty() || name == kTokenCaller || name == kCertificateCaller) return {name, true};
  const std::optional<uid_t> uid = name == kAnonymousCaller ? std::nullopt : UserId(name);
  return uid ? LocalCaller(*uid, false) : Caller{name};
}

absl::Status RequireOperator(const Caller& caller, std::string_view action) {
  if (caller.is_operator) return absl::OkStatus();
  if (caller.uid) {
    return Failure(v1::ERROR_REASON_PERMISSION_DENIED,
                   fmt::format("only root or the group gpuferry may {}, and user {} is neither",
                               action, caller.name),
                   "use sudo, or join that group on the daemon's host and log in again");
  }
  return Failure(
      v1::ERROR_REASON_PERMISSION_DENIED,
      fmt::format("only an operator may {}, and a caller on the TCP port is anonymous", action),
      "call as root or in the group gpuferry, with gpuferry on the daemon's host or "
      "through ssh://; or start gpuferryd with --token-file");
}

absl::Status RequireOwner(const Caller& caller, std::string_view verb, const v1::Run& run) {
  if (run.has_user() && run.user() == caller.name) return absl::OkStatus();
  return RequireOperator(
      caller,
      fmt::format("{} {}", verb, run.scheduled() ? "a scheduled run" : "another user's run"));
}

}  // namespace gpuferry
