#include "lib/base/sockets.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <set>

#include "lib/base/text.h"

namespace gpuferry {
namespace {

using AddressList = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

absl::StatusOr<AddressList> LookUp(const std::string& name, uint16_t port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  const int error = getaddrinfo(name.c_str(), std::to_string(port).c_str(), &hints, &list);
  if (error != 0)
    return Error(absl::StatusCode::kUnavailable, "cannot resolve {}: {}", Quoted(name),
                 gai_strerror(error));
  return AddressList(list, freeaddrinfo);
}

absl::StatusOr<Fd> ConnectTo(const sockaddr* address, socklen_t length) {
  Fd fd(socket(address->sa_family, SOCK_STREAM, 0));
  if (!fd.valid() || connect(fd.get(), address, length) != 0) return SystemError("cannot connect");
  fcntl(fd.get(), F_SETFD, FD_CLOEXEC);
  const int on = 1;
  setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return fd;
}

sockaddr_un UnixAddress(const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

absl::StatusOr<Fd> ListenAt(const sockaddr* address, socklen_t length) {
  Fd fd(socket(address->sa_family, SOCK_STREAM, 0));
  if (!fd.valid()) return SystemError("socket");
  fcntl(fd.get(), F_SETFD, FD_CLOEXEC);
  fcntl(fd.get(), F_SETFL, O_NONBLOCK);
  const int on = 1;
  const int off = 0;
  setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(fd.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  if (bind(fd.get(), address, length) != 0) return SystemError("bind");
  if (listen(fd.get(), SOMAXCONN) != 0) return SystemError("listen");
  return fd;
}

absl::StatusOr<Listener> ListenOnPath(const Address& address) {
  if (struct stat about{}; stat(address.host.c_str(), &about) == 0 && S_ISSOCK(about.st_mode)) {
    if (Connect(address).ok())
      return absl::AlreadyExistsError("another program is listening there");
    unlink(address.host.c_str());
  }
  const sockaddr_un path = UnixAddress(address.host);
  Listener listener;
  ASSIGN_OR_RETURN(listener.sockets.emplace_back(),
                   ListenAt(reinterpret_cast<const sockaddr*>(&path), sizeof path));
  return listener;
}

absl::StatusOr<Listener> ListenOnName(const std::string& name, uint16_t port) {
  ASSIGN_OR_RETURN(const AddressList list, LookUp(name, port));
  Listener listener{.port = port};
  absl::Status failure;
  std::set<std::string> seen;
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    if (!seen.emplace(reinterpret_cast<const char*>(entry->ai_addr), entry->ai_addrlen).second)
      continue;
    // Both families keep the port in the same place.
    in_port_t& bound_port = reinterpret_cast<sockaddr_in*>(entry->ai_addr)->sin_port;
    bound_port = htons(listener.port);
    absl::StatusOr<Fd> socket = ListenAt(entry->ai_addr, entry->ai_addrlen);
    if (!socket.ok() && errno == EADDRINUSE)
      return absl::AlreadyExistsError("another program is listening there");
    failure.Update(socket.status());
    if (!socket.ok()) continue;
    socklen_t length = entry->ai_addrlen;
    getsockname(socket->get(), entry->ai_addr, &length);
    listener.port = ntohs(bound_port);
    listener.sockets.push_back(*std::move(socket));
  }
  if (listener.sockets.empty()) return failure;
  return listener;
}

}  // namespace

absl::StatusOr<Listener> Listen(const Address& address) {
  if (address.kind == Address::Kind::kUnix) return ListenOnPath(address);
  const uint16_t port = address.port.value_or(kDefaultPort);
  if (address.host != "0.0.0.0" && address.host != "::") return ListenOnName(address.host, port);
  absl::StatusOr<Listener> both = ListenOnName("::", port);
  if (both.ok() || absl::IsAlreadyExists(both.status())) return both;
  return ListenOnName("0.0.0.0", port);
}

absl::StatusOr<Fd> Connect(const Address& address) {
  if (address.kind == Address::Kind::kUnix) {
    const sockaddr_un path = UnixAddress(address.host);
    return ConnectTo(reinterpret_cast<const sockaddr*>(&path), sizeof path);
  }
  ASSIGN_OR_RETURN(const AddressList list,
                   LookUp(address.host, address.port.value_or(kDefaultPort)));
  absl::StatusOr<Fd> connection = absl::UnavailableError("no address");
  for (const addrinfo* entry = list.get(); entry != nullptr && !connection.ok();
       entry = entry->ai_next) {
    connection = ConnectTo(entry->ai_addr, entry->ai_addrlen);
  }
  return connection;
}

absl::StatusOr<std::vector<std::string>> ResolveName(const std::string& name) {
  ASSIGN_OR_RETURN(const AddressList list, LookUp(name, 0));
  std::set<std::string> v4;
  std::set<std::string> v6;
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      (entry->ai_family == AF_INET ? v4 : v6).insert(text.data());
    }
  }
  // A host with both kinds would otherwise count twice.
  const std::set<std::string>& chosen = v4.empty() ? v6 : v4;
  return std::vector(chosen.begin(), chosen.end());
}

}  // namespace gpuferry
