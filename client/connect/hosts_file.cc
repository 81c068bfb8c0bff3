#include "client/connect/hosts_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <set>

#include "common/base/sockets.h"
#include "common/base/text.h"

namespace gpuferry {
namespace {

bool IsHeading(const std::string& line) {
  const std::set<std::string> headings = {"host", "hosts", "hostname", "hostnames", "address"};
  const bool group = line.starts_with('[') && line.ends_with(']') && !Address::Parse(line).ok();
  return group || headings.contains(absl::AsciiStrToLower(line));
}

// The host in one comma-separated cell; empty if it has none.
absl::StatusOr<std::string> HostIn(const std::string& cell) {
  std::vector<std::string> words = Split(cell, ' ');
  std::erase_if(words, [](const std::string& word) {
    return word.empty() || word.find('=') != std::string::npos;
  });
  if (words.size() > 1)
    return WithHint(BadInput("{} is more than one word", Quoted(cell)),
                    "give one host a line, and put # before any other text");
  return words.empty() ? "" : words[0];
}

}  // namespace

absl::StatusOr<std::vector<Target>> ParseHosts(const std::string& text) {
  const std::string plain = absl::StrReplaceAll(DecodeText(text), {{"\r\n", "\n"},
                                                                   {"\r", "\n"},
                                                                   {"\t", " "},
                                                                   {"\u00A0", " "},
                                                                   {"\uFEFF", ""},
                                                                   {"\u200B", ""},
                                                                   {"\x1A", ""},
                                                                   {"\"", ""},
                                                                   {"'", ""}});
  std::vector<Target> targets;
  std::set<std::string> seen;
  int number = 0;
  for (const std::string& whole : Split(plain, '\n')) {
    const std::string place = fmt::format("line {}", ++number);
    std::string line = Trim(whole.substr(0, whole.find('#')));
    if (line.starts_with(';') ||
        (line.starts_with('[') ? IsHeading(line) : targets.empty() && IsHeading(line)))
      continue;
    std::ranges::replace(line, ';', ',');
    for (const std::string& cell : Split(line, ',')) {
      const absl::StatusOr<std::string> name = HostIn(cell);
      RETURN_IF_ERROR(WithContext(place, name.status()));
      if (name->empty()) continue;
      const absl::StatusOr<Address> address = Address::Parse(*name);
      RETURN_IF_ERROR(WithContext(place, address.status()));
      const std::string key = address->kind == Address::Kind::kTcp
                                  ? absl::AsciiStrToLower(address->ToString())
                                  : address->ToString();
      if (seen.insert(key).second) targets.push_back({*name, *address});
    }
  }
  if (targets.empty()) return BadInput("it names no host");
  return targets;
}

absl::StatusOr<std::vector<Target>> HostsOfName(const std::string& name) {
  ASSIGN_OR_RETURN(Address address, Address::Parse(name));
  if (address.kind != Address::Kind::kTcp) return BadInput("{} is not a DNS name", Quoted(name));
  ASSIGN_OR_RETURN(const std::vector<std::string> numbers, ResolveName(address.host));
  std::vector<Target> targets;
  for (const std::string& number : numbers) {
    address.host = number;
    targets.push_back({address.port == kDefaultPort ? number : address.ToString(), address});
  }
  return targets;
}

}  // namespace gpuferry
