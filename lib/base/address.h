#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lib/base/status.h"

namespace gpuferry {

inline constexpr uint16_t kDefaultPort = 7461;
inline constexpr uint16_t kDefaultMetricsPort = 7462;
inline constexpr std::string_view kDefaultAddress = "127.0.0.1:7461";

// Where a daemon listens or is reached.
struct Address {
  enum class Kind { kTcp, kUnix, kSsh };

  Kind kind = Kind::kTcp;
  // A name or an IP address without brackets; "[user@]host" for ssh; the path of a Unix socket.
  std::string host;
  // Absent for a Unix socket, and for ssh when the user's ssh config decides.
  std::optional<uint16_t> port;

  // Reads "host", "host:port", "[::1]:port", ":port", "unix:PATH" and "ssh://[user@]host[:port]".
  static absl::StatusOr<Address> Parse(std::string_view text, uint16_t default_port = kDefaultPort);

  std::string ToString() const;

  // Whether only this machine can reach it. A name other than localhost does not count.
  bool IsLocal() const;

  bool operator==(const Address&) const = default;
};

}  // namespace gpuferry
