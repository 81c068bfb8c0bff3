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

// Beside each loopback address that it serves, a daemon listens on a Unix socket in Linux's
// abstract namespace, where it can tell who calls. These are the names for `address`, if any.
std::vector<std::string> LocalSocketNames(const Address& address);

// For a name in that namespace. The sockets do not block, and nor does connecting.
absl::StatusOr<Fd> ListenOnAbstract(const std::string& name);
absl::StatusOr<Fd> ConnectToAbstract(const std::string& name);
absl::Status BindToAbstract(const Fd& socket, const std::string& name);

// The user at the other end of a Unix socket. Known only on Linux.
std::optional<uid_t> PeerUser(const Fd& socket);

// Every IP address of a name, sorted and as text: its IPv4 ones, or if there are none its IPv6.
absl::StatusOr<std::vector<std::string>> ResolveName(const std::string& name);

}  // namespace gpuferry
