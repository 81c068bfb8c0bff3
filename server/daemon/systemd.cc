#include "server/daemon/systemd.h"

#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/files.h"

namespace gpuferry {

void TellSystemdReady() {
  const std::optional<std::string> path = EnvironmentValue("NOTIFY_SOCKET");
  if (!path) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = path->copy(address.sun_path, sizeof address.sun_path);
  if (path->starts_with('@')) address.sun_path[0] = '\0';  // The abstract namespace.
  constexpr std::string_view kReady = "READY=1";
  const Fd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (sendto(sender.get(), kReady.data(), kReady.size(), 0,
             reinterpret_cast<const sockaddr*>(&address),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length)) < 0)
    spdlog::warn("{}", MessageOf(SystemError("cannot tell systemd that the daemon is ready")));
}

}  // namespace gpuferry
