#include "lib/connect/local_socket.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>
#include <sstream>

#include "lib/base/sockets.h"
#include "lib/base/users.h"

namespace gpuferry::connect {
namespace {

bool IsTrusted(uid_t user) {
  return user == 0 || user == geteuid() || user == UserId(kServiceAccount);
}

// The users who listen on that TCP port, at any address.
std::set<uid_t> ListenersOn(uint16_t port) {
  std::set<uid_t> users;
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(path);
    std::string line;
    std::getline(table, line);
    while (std::getline(table, line)) {
      std::string local, state, skipped;
      uid_t user = 0;
      std::istringstream(line) >> skipped >> local >> skipped >> state >> skipped >> skipped >>
          skipped >> user;
      // Listeners come first, and a busy host has a great many connections.
      if (state != "0A") break;
      if (local.ends_with(fmt::format(":{:04X}", port))) users.insert(user);
    }
  }
  return users;
}

}  // namespace

bool ServiceIsInstalled() {
  const auto has_unit = [](const std::string& folder) {
    return access((folder + "/gpuferryd.service").c_str(), F_OK) == 0;
  };
  if (const auto folder = EnvironmentValue("GPUFERRY_UNIT_DIR")) return has_unit(*folder);
  return std::ranges::any_of(
      std::array{"/etc/systemd/system", "/lib/systemd/system", "/usr/lib/systemd/system"},
      has_unit);
}

absl::StatusOr<std::optional<LocalSocket>> FindLocalSocket(const Address& address, bool tls) {
  if (address.kind != Address::Kind::kTcp || !address.IsLocal()) return std::nullopt;
  const uint16_t port = address.port.value_or(kDefaultPort);
  const bool guarded = !tls && port == kDefaultPort && ServiceIsInstalled();
  for (const std::string& name : LocalSocketNames(address)) {
    absl::StatusOr<Fd> socket = ConnectToAbstract(name);
    const std::optional<uid_t> user = socket.ok() ? PeerUser(*socket) : std::nullopt;
    // The name is free for anyone to take if the port is Docker's, or a tunnel's.
    if (user && (IsTrusted(*user) || (!guarded && ListenersOn(port) == std::set{*user})))
      return LocalSocket{name, *std::move(socket)};
  }
  if (!guarded) return std::nullopt;
  const std::set<uid_t> users = ListenersOn(port);
  if (users.empty()) return absl::UnavailableError("connection refused");
  const auto stranger = std::ranges::find_if_not(users, IsTrusted);
  if (stranger == users.end()) return std::nullopt;
  return WithHint(Error(absl::StatusCode::kUnavailable,
                        "a program of user {} listens there, and not the installed service",
                        UserName(*stranger).value_or(std::to_string(*stranger))),
                  "end that program, and run 'systemctl start gpuferryd'");
}

}  // namespace gpuferry::connect
