#pragma once

#include <string>
#include <vector>

#include "lib/base/address.h"

namespace gpuferry::connect {

struct Target {
  // As the user wrote it.
  std::string name;
  Address address;
};

// A list, with one host a line or several between commas; a table whose header names the hosts'
// column; or an Ansible inventory. It ignores comments, blank lines, repeats, and key=value words
// such as MPI's slots=8. It refuses more than 100,000 hosts, or 16 MiB of text.
absl::StatusOr<std::vector<Target>> ParseHosts(const std::string& text);

// A target for each IP address of "NAME[:PORT]".
absl::StatusOr<std::vector<Target>> HostsOfName(const std::string& name);

}  // namespace gpuferry::connect
