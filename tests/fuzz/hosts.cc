// Addresses, files of them, no_proxy lists, and ssh's complaints.
#include "lib/connect/hosts_file.h"
#include "lib/connect/proxy.h"
#include "lib/connect/ssh_command.h"
#include "tests/fuzz/target.h"

namespace gpuferry {

void Fuzz(const std::string& input) {
  if (const auto address = Address::Parse(input); Accepted(address.status()))
    Require(Address::Parse(address->ToString()) == address);
  for (const char* host : {"10.1.2.3", "fe80::1", "a.example"})
    connect::IsExempt({.host = host, .port = 1}, input);
  Accepted(BadInput("ssh: {}", connect::ReadComplaint(input).cause));
  const auto targets = connect::ParseHosts(input);
  if (!Accepted(targets.status())) return;
  // ssh would read a leading dash as an option.
  for (const connect::Target& target : *targets)
    Require(target.address.kind != Address::Kind::kSsh || !target.address.host.starts_with('-'));
}

}  // namespace gpuferry
