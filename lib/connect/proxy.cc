#include "lib/connect/proxy.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdlib>

namespace gpuferry::connect {
namespace {

// The first of these variables that is set, even to nothing, as gRPC chooses.
const char* FirstSet(std::initializer_list<const char*> names) {
  const auto* found =
      std::ranges::find_if(names, [](const char* name) { return std::getenv(name) != nullptr; });
  return found == names.end() ? nullptr : *found;
}

// An IP address as 32 or 128 binary digits; empty for anything else.
std::string BitsOf(const std::string& text) {
  const bool v6 = text.find(':') != std::string::npos;
  std::array<uint8_t, sizeof(in6_addr)> bytes{};
  std::string bits;
  if (inet_pton(v6 ? AF_INET6 : AF_INET, text.substr(0, text.find('%')).c_str(), bytes.data()) != 1)
    return bits;
  for (size_t i = 0; i < (v6 ? sizeof(in6_addr) : sizeof(in_addr)); ++i)
    bits += std::bitset<8>(bytes[i]).to_string();
  return bits;
}

bool Covers(std::string entry, const Address& address) {
  // This is all of gRPC's own rule, which it applies in any case.
  if (entry == "*" || absl::EndsWithIgnoreCase(address.host, entry)) return true;
  const std::string bits = BitsOf(address.host);
  if (const size_t slash = entry.find('/'); slash != std::string::npos) {
    const std::string block =
        BitsOf(absl::StrReplaceAll(entry.substr(0, slash), {{"[", ""}, {"]", ""}}));
    size_t length = 0;
    return absl::SimpleAtoi(entry.substr(slash + 1), &length) && !bits.empty() &&
           block.size() == bits.size() && length <= bits.size() &&
           bits.starts_with(block.substr(0, length));
  }
  if (entry.starts_with("*.")) entry.erase(0, 1);
  const absl::StatusOr<Address> named = Address::Parse(entry, address.port.value_or(kDefaultPort));
  if (!named.ok() || named->port != address.port) return false;
  return bits.empty() ? absl::EndsWithIgnoreCase(address.host, named->host)
                      : bits == BitsOf(named->host);
}

}  // namespace

bool IsExempt(const Address& address, std::string_view no_proxy) {
  const std::vector<std::string> entries =
      absl::StrSplit(std::string(no_proxy), absl::ByAnyChar(", \t\n"), absl::SkipEmpty());
  return std::ranges::any_of(entries,
                             [&](const std::string& entry) { return Covers(entry, address); });
}

std::optional<Proxy> ProxyFor(const Address& address) {
  const char* variable = FirstSet({"grpc_proxy", "https_proxy", "http_proxy"});
  if (variable == nullptr || address.kind != Address::Kind::kTcp || address.IsLocal())
    return std::nullopt;
  const char* exceptions = FirstSet({"no_grpc_proxy", "no_proxy", "NO_PROXY"});
  if (exceptions != nullptr && IsExempt(address, std::getenv(exceptions))) return std::nullopt;

  // gRPC connects directly if the URL has another scheme, no authority, or two @ once decoded.
  constexpr std::string_view kScheme = "http://";
  std::string url = std::getenv(variable);
  if (!url.starts_with(kScheme)) return std::nullopt;
  url.erase(0, kScheme.size());
  const size_t end = url.find_first_of("/?#");
  const std::string authority = absl::StrReplaceAll(url.substr(0, end), {{"%40", "@"}});
  if (authority.empty() || std::ranges::count(authority, '@') > 1) return std::nullopt;
  return Proxy{.variable = variable,
               .exceptions_variable = exceptions != nullptr ? exceptions : "no_proxy",
               .malformed = url.find('@', end) != std::string::npos};
}

}  // namespace gpuferry::connect
