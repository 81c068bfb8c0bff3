#include "common/base/sockets.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <memory>
#include <set>

#include "common/base/text.h"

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

}  // namespace

absl::StatusOr<Fd> Connect(const Address& address) {
  if (address.kind == Address::Kind::kUnix) {
    sockaddr_un path{};
    path.sun_family = AF_UNIX;
    address.host.copy(path.sun_path, sizeof path.sun_path - 1);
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
