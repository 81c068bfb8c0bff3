// The host's accounts. A look-up may wait for a directory service.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace gpuferry {

// The name of the service's user, and of the operators' group.
inline constexpr const char* kServiceAccount = "gpuferry";

std::optional<std::string> UserName(uid_t user);
std::optional<uid_t> UserId(const std::string& name);
std::optional<gid_t> GroupId(const std::string& name);

}  // namespace gpuferry
