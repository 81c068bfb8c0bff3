#include "lib/base/sockets.h"

#include <arpa/inet.h>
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

constexpr const char* kTaken = "another program is listening there";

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

absl::StatusOr<Fd> ConnectTo(const sockaddr* address, socklen_t length, int flags = 0) {
  Fd fd(socket(address->sa_family, SOCK_STREAM, 0));
  if (fd.valid()) fcntl(fd.get(), F_SETFL, flags);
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

// Every byte up to its length is part of the name.
struct AbstractAddress {
  explicit AbstractAddress(const std::string& name)
      : address(UnixAddress('\0' + name)),
        length(static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size())) {}
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address;
  socklen_t length;
};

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

absl::Status ListenOnPath(Listener& listener) {
  const std::string& name = listener.address.host;
  if (struct stat about{}; stat(name.c_str(), &about) == 0 && S_ISSOCK(about.st_mode)) {
    if (Connect(listener.address).ok()) return absl::AlreadyExistsError(kTaken);
    unlink(name.c_str());
  }
  const sockaddr_un path = UnixAddress(name);
  ASSIGN_OR_RETURN(listener.sockets.emplace_back(),
                   ListenAt(reinterpret_cast<const sockaddr*>(&path), sizeof path));
  return absl::OkStatus();
}

absl::Status ListenOnName(const std::string& name, Listener& listener) {
  ASSIGN_OR_RETURN(const AddressList list, LookUp(name, 0));
  absl::Status failure;
  std::set<std::string> seen;
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    if (!seen.emplace(reinterpret_cast<const char*>(entry->ai_addr), entry->ai_addrlen).second)
      continue;
    // Both families keep the port in the same place.
    in_port_t& port = reinterpret_cast<sockaddr_in*>(entry->ai_addr)->sin_port;
    port = htons(listener.address.port.value_or(kDefaultPort));
    absl::StatusOr<Fd> socket = ListenAt(entry->ai_addr, entry->ai_addrlen);
    if (!socket.ok() && errno == EADDRINUSE) return absl::AlreadyExistsError(kTaken);
    failure.Update(socket.status());
    if (!socket.ok()) continue;
    socklen_t length = entry->ai_addrlen;
    getsockname(socket->get(), entry->ai_addr, &length);
    listener.address.port = ntohs(port);
    listener.sockets.push_back(*std::move(socket));
  }
  return listener.sockets.empty() ? failure : absl::OkStatus();
}

}  // namespace

absl::StatusOr<Listener> Listen(std::string_view flag, const Address& address) {
  Listener listener{.address = address};
  const bool wildcard = address.host == "0.0.0.0" || address.host == "::";
  absl::Status status = address.kind == Address::Kind::kUnix
                            ? ListenOnPath(listener)
                            : ListenOnName(wildcard ? "::" : address.host, listener);
  // The host may have no IPv6.
  if (address.kind == Address::Kind::kTcp && wildcard && !status.ok() &&
      !absl::IsAlreadyExists(status))
    status = ListenOnName("0.0.0.0", listener);
  if (status.ok()) return listener;
  return WithHint(Error(absl::StatusCode::kFailedPrecondition, "cannot listen on {}: {}",
                        Printable(address.ToString()), MessageOf(status)),
                  fmt::format("give {} a free address of this host that this user may use", flag));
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

std::vector<std::string> LocalSocketNames(const Address& address) {
  const bool wildcard = address.host == "0.0.0.0" || address.host == "::";
  if (address.kind != Address::Kind::kTcp || !(wildcard || address.IsLocal())) return {};
  const auto name = [&](std::string_view ip) {
    return fmt::format("gpuferry-{}-{}", ip, address.port.value_or(kDefaultPort));
  };
  if (in_addr v4{}; !wildcard && inet_pton(AF_INET, address.host.c_str(), &v4) == 1)
    return {name(address.host)};
  if (!wildcard && address.host.find(':') != std::string::npos) return {name("ipv6")};
  return {name("127.0.0.1"), name("ipv6")};
}

absl::StatusOr<Fd> ListenOnAbstract(const std::string& name) {
  const AbstractAddress address(name);
  return ListenAt(address.get(), address.length);
}

absl::StatusOr<Fd> ConnectToAbstract(const std::string& name) {
  const AbstractAddress address(name);
  return ConnectTo(address.get(), address.length, O_NONBLOCK);
}

absl::Status BindToAbstract(const Fd& socket, const std::string& name) {
  const AbstractAddress address(name);
  return bind(socket.get(), address.get(), address.length) == 0 ? absl::OkStatus()
                                                                : SystemError("bind");
}

std::optional<uid_t> PeerUser([[maybe_unused]] const Fd& socket) {
#ifdef __linux__
  ucred peer{};
  socklen_t length = sizeof peer;
  // A TCP socket answers too, with -1.
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
      peer.uid != static_cast<uid_t>(-1))
    return peer.uid;
#endif
  return std::nullopt;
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
