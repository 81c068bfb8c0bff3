// Which connections go through an HTTP proxy. gRPC makes them, but 1.51 reads no_proxy only as a
// list of suffixes, and its errors do not mention the proxy.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lib/base/address.h"

namespace gpuferry::connect {

// It holds no part of the URL, which may have a password in it.
struct Proxy {
  // Such as "https_proxy" and "no_proxy".
  std::string variable;
  std::string exceptions_variable;
  // Whether a password runs past the end of the URL's authority.
  bool malformed = false;
};

// From the environment; nothing for a direct connection.
std::optional<Proxy> ProxyFor(const Address& address);

// Whether a no_proxy list covers the address. An entry is "*", a CIDR block, or an IP address or
// the end of a name with an optional port. No name is resolved.
bool IsExempt(const Address& address, std::string_view no_proxy);

}  // namespace gpuferry::connect
