// Who asks for a change, and what only operators may do.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "gpuferry/v1/run.pb.h"
#include "lib/base/status.h"

namespace gpuferry {

// Those who are known by something other than an account. All anonymous callers count as one.
inline constexpr const char* kTokenCaller = "token";
inline constexpr const char* kCertificateCaller = "certificate";
inline constexpr const char* kAnonymousCaller = "anonymous";

struct Caller {
  // One of those, or a local user's name, or its number if it has none. Empty for the daemon.
  std::string name;
  bool is_operator = false;
  // For a local user.
  std::optional<uid_t> uid;
};

Caller LocalCaller(uid_t uid, bool in_operators_group);
// Whoever made a stored run. The groups that they had then are not known.
Caller CallerOf(const v1::Run& run);

// The refusal of an `action`, such as "set a baseline", unless the caller is an operator.
absl::Status RequireOperator(const Caller& caller, std::string_view action);
// The same for a `verb` that a run's own user may also do to it.
absl::Status RequireOwner(const Caller& caller, std::string_view verb, const v1::Run& run);

}  // namespace gpuferry
