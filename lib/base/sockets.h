#pragma once

#include <string>
#include <vector>

#include "lib/base/address.h"
#include "lib/base/files.h"

namespace gpuferry {

// A plain connection to a TCP or Unix address.
absl::StatusOr<Fd> Connect(const Address& address);

struct Listener {
  // They do not block.
  std::vector<Fd> sockets;
  // With the port that was chosen for port 0.
  Address address;
};

// Listens on each of the address's IP addresses that this host has, where a wildcard means both
// IPv4 and IPv6. Or on a Unix socket, in place of one that nothing listens on. An error
// advises changing `flag`.
absl::StatusOr<Listener> Listen(std::string_view flag, const Address& address);

// Every IP address of a name, sorted and as text: its IPv4 ones, or if there are none its IPv6.
absl::StatusOr<std::vector<std::string>> ResolveName(const std::string& name);

}  // namespace gpuferry
