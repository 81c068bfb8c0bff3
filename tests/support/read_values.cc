// Prints how the client reads each value on standard input, for the Python package's tests.
// A request is a kind, a space and the text, and ends with a NUL. An answer is one line.
#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <iostream>

#include "lib/base/units.h"
#include "lib/connect/hosts_file.h"
#include "lib/connect/proxy.h"

namespace gpuferry {
namespace {

std::string Show(double value) { return fmt::format("{}", value); }

std::string Show(const std::vector<uint64_t>& values) { return absl::StrJoin(values, ","); }

std::string Show(const Address& address) {
  return address.ToString() + (address.IsLocal() ? " local" : "");
}

std::string Show(const std::vector<connect::Target>& targets) {
  return absl::StrJoin(targets, " ", [](std::string* all, const connect::Target& x) {
    *all += x.name + "=" + x.address.ToString();
  });
}

template <typename Value>
std::string Answer(const absl::StatusOr<Value>& value) {
  return value.ok() ? Show(*value) : "refused";
}

std::string Read(const std::string& kind, const std::string& text) {
  if (kind == "sizes") return Answer(ParseByteList(text));
  if (kind == "counts") return Answer(ParseCountList(text));
  if (kind == "seconds") return Answer(ParseSeconds(text));
  if (kind == "rate") return Answer(ParseRate(text));
  if (kind == "number") return Answer(ParseNumber(text));
  if (kind == "address") return Answer(Address::Parse(text));
  if (kind == "hosts") return Answer(connect::ParseHosts(text));
  // Any other kind is an address, and the text is a no_proxy list.
  const absl::StatusOr<Address> address = Address::Parse(kind);
  return address.ok() && connect::IsExempt(*address, text) ? "direct" : "proxied";
}

}  // namespace
}  // namespace gpuferry

int main() {
  std::string kind;
  std::string text;
  while (std::getline(std::cin, kind, ' ') && std::getline(std::cin, text, '\0'))
    std::cout << gpuferry::Read(kind, text) << '\n';
}
