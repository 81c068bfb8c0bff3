#include "lib/base/address.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <cctype>

#include "lib/base/text.h"

namespace gpuferry {
namespace {

// A leading dash would make ssh read the name as an option.
bool IsName(std::string_view name) {
  return !name.empty() && name[0] != '-' && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
  });
}

bool IsIpv6(const std::string& host) {
  in6_addr parsed{};
  const size_t zone = host.find('%');
  return inet_pton(AF_INET6, host.substr(0, zone).c_str(), &parsed) == 1 &&
         host.find('\0') == std::string::npos &&
         (zone == std::string::npos || IsName(host.substr(zone + 1)));
}

absl::Status SplitHostAndPort(const std::string& text, Address& address) {
  address.host = text;
  if (IsIpv6(text)) return absl::OkStatus();
  const size_t colon = text.rfind(':');
  if (colon != std::string::npos && !text.ends_with(']')) {
    uint32_t port = 0;
    if (!absl::SimpleAtoi(text.substr(colon + 1), &port) || port > 65535) {
      return BadInput("its port must be a number up to 65535");
    }
    address.port = static_cast<uint16_t>(port);
    address.host =
        colon == 0 && address.kind == Address::Kind::kTcp ? "0.0.0.0" : text.substr(0, colon);
  }
  if (address.host.starts_with('[') && address.host.ends_with(']')) {
    address.host = address.host.substr(1, address.host.size() - 2);
    return IsIpv6(address.host) ? absl::OkStatus() : BadInput("brackets must hold an IPv6 address");
  }
  if (address.host.find_first_not_of("0123456789") == std::string::npos) {
    return BadInput("it names no host");
  }
  return IsName(address.host) ? absl::OkStatus() : BadInput("its host name is not valid");
}

absl::StatusOr<Address> ParseTrimmed(std::string text, uint16_t default_port) {
  Address address;
  if (text.starts_with("unix:")) {
    address = {.kind = Address::Kind::kUnix, .host = text.substr(5)};
    while (address.host.starts_with("//")) address.host.erase(0, 1);
    if (address.host.empty() || address.host.size() >= sizeof(sockaddr_un::sun_path)) {
      return BadInput("a socket's path has 1 to {} bytes", sizeof(sockaddr_un::sun_path) - 1);
    }
    return address;
  }
  if (text.starts_with("ssh://")) {
    address.kind = Address::Kind::kSsh;
    if (text.ends_with('/')) text.pop_back();
    const size_t at = text.rfind('@');
    const std::string user = at == std::string::npos ? "" : text.substr(6, at - 5);
    if (!user.empty() &&
        !std::ranges::all_of(Split(user.substr(0, user.size() - 1), '@'), IsName)) {
      return BadInput("its user name is not valid");
    }
    RETURN_IF_ERROR(SplitHostAndPort(text.substr(std::min(text.size(), 6 + user.size())), address));
    address.host.insert(0, user);
    return address;
  }
  if (text.find("://") != std::string::npos) return BadInput("ssh:// is the only scheme");
  RETURN_IF_ERROR(SplitHostAndPort(text, address));
  address.port = address.port.value_or(default_port);
  if (address.host == "unix") address.host = "UNIX";  // With a port, it would read as a socket.
  return address;
}

}  // namespace

absl::StatusOr<Address> Address::Parse(std::string_view text, uint16_t default_port) {
  absl::StatusOr<Address> address = ParseTrimmed(Trim(text), default_port);
  if (address.ok()) return address;
  return WithHint(
      WithContext(Quoted(text) + " is not an address", address.status()),
      "addresses look like gpu1:7461, [::1]:7461, unix:/run/gpuferry.sock or ssh://me@gpu1");
}

std::string Address::ToString() const {
  if (kind == Kind::kUnix) return "unix:" + host;
  std::string text = host;
  if (host.find(':') != std::string::npos) text.insert(host.rfind('@') + 1, "[").append("]");
  if (port) text += fmt::format(":{}", *port);
  return kind == Kind::kSsh ? "ssh://" + text : text;
}

bool Address::IsLocal() const {
  if (kind != Kind::kTcp) return kind == Kind::kUnix;
  if (in_addr v4{}; inet_pton(AF_INET, host.c_str(), &v4) == 1)
    return ntohl(v4.s_addr) >> 24 == 127;
  if (in6_addr v6{}; inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return absl::AsciiStrToLower(host) == "localhost";
}

}  // namespace gpuferry
