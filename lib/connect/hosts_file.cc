#include "lib/connect/hosts_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "lib/base/sockets.h"
#include "lib/base/text.h"

namespace gpuferry::connect {
namespace {

constexpr size_t kMaxHosts = 100'000;
constexpr size_t kMaxMebibytes = 16;
// Room for a user name, the 253 bytes that DNS allows, and a port.
constexpr size_t kMaxNameBytes = 512;

constexpr absl::string_view kAnsibleHost = "ansible_host=";

using Cells = std::vector<absl::string_view>;

bool IsGroup(absl::string_view line) {
  return absl::StartsWith(line, "[") && absl::EndsWith(line, "]") &&
         !Address::Parse({line.data(), line.size()}).ok();
}

bool IsAnyOf(absl::string_view cell, std::initializer_list<const char*> headings) {
  return std::ranges::any_of(headings, [&](const char* heading) {
    return absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(cell), heading);
  });
}

bool IsHeading(absl::string_view cell) {
  return IsAnyOf(cell, {"host", "hosts", "hostname", "hostnames", "address"});
}

class TargetList {
 public:
  absl::Status AddLine(absl::string_view line) {
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
    if (line.empty() || line[0] == ';') return absl::OkStatus();
    if (IsGroup(line)) {
      lists_hosts_ = !absl::EndsWith(line, ":children]") && !absl::EndsWith(line, ":vars]");
      return absl::OkStatus();
    }
    if (!lists_hosts_) return absl::OkStatus();
    const Cells cells = absl::StrSplit(line, absl::ByAnyChar(",;"));
    if (std::ranges::any_of(cells, IsHeading) &&
        (entries_.empty() || columns_ > 0 || cells.size() > 1))
      return ReadHeader(cells);
    if (columns_ <= 1) return AddList(cells);
    if (host_column_ == 0 || cells.size() == columns_) return AddCell(cells[host_column_]).status();
    return BadInput("it has {} cells, and the header has {}", cells.size(), columns_);
  }

  absl::StatusOr<std::vector<Target>> Finish() && {
    if (lines_ > 1 && fewest_in_a_line_ > 1) {
      return WithHint(
          BadInput("it looks like a table, and no header says which column has the hosts"),
          "give that column the heading host; or give one host a line");
    }
    std::unordered_set<std::string> seen;
    std::erase_if(entries_, [&](const Target& target) {
      std::string key = target.address.ToString();
      if (target.address.kind == Address::Kind::kTcp) absl::AsciiStrToLower(&key);
      return !seen.insert(std::move(key)).second;
    });
    if (entries_.empty()) return BadInput("it names no host");
    return std::move(entries_);
  }

 private:
  absl::Status ReadHeader(const Cells& cells) {
    if (!entries_.empty() && columns_ == 0)
      return WithHint(BadInput("it is a header, and not the first line"), "put # before a title");
    const auto is_part = [](absl::string_view cell) { return IsAnyOf(cell, {"port", "user"}); };
    if (std::ranges::count_if(cells, IsHeading) > 1 || std::ranges::any_of(cells, is_part)) {
      return WithHint(BadInput("the header has several columns that could be part of an address"),
                      "keep one, called host, with each address as --server takes it");
    }
    columns_ = cells.size();
    host_column_ = std::ranges::find_if(cells, IsHeading) - cells.begin();
    return absl::OkStatus();
  }

  absl::Status AddList(const Cells& cells) {
    size_t hosts = 0;
    for (const absl::string_view cell : cells) {
      ASSIGN_OR_RETURN(const bool has_host, AddCell(cell));
      hosts += has_host ? 1 : 0;
    }
    if (hosts == 0) return absl::OkStatus();
    ++lines_;
    fewest_in_a_line_ = std::min(fewest_in_a_line_, hosts);
    return absl::OkStatus();
  }

  // False if it names no host.
  absl::StatusOr<bool> AddCell(absl::string_view cell) {
    std::string name;
    std::string address;
    for (absl::string_view word : absl::StrSplit(cell, ' ', absl::SkipWhitespace())) {
      if (absl::ConsumePrefix(&word, kAnsibleHost)) {
        address = std::string(word);
      } else if (!absl::StrContains(word, '=')) {
        if (!name.empty()) {
          return WithHint(BadInput("{} is more than one word", Quoted(Trim(std::string(cell)))),
                          "give one host a line, and put # before any other text");
        }
        name = std::string(absl::StripAsciiWhitespace(word));
      }
    }
    if (name.empty()) return false;
    RETURN_IF_ERROR(Add(name, address));
    return true;
  }

  // An inventory names a host in each of its groups, and gives its address in any one of them.
  absl::Status Add(const std::string& name, const std::string& address) {
    if (name.size() > kMaxNameBytes)
      return BadInput("{} is longer than the limit of {} bytes", Quoted(name), kMaxNameBytes);
    const auto [place, added] = places_.try_emplace(name, entries_.size());
    if (added && entries_.size() == kMaxHosts) {
      return WithHint(BadInput("it names more than the limit of {} hosts", kMaxHosts),
                      "split the file, and join the results with --out and 'fleet compare'");
    }
    if (added) entries_.push_back({name});
    if (added || !address.empty()) {
      ASSIGN_OR_RETURN(entries_[place->second].address,
                       Address::Parse(address.empty() ? name : address));
    }
    return absl::OkStatus();
  }

  std::vector<Target> entries_;
  std::unordered_map<std::string, size_t> places_;
  // From a table's header; 0 without one.
  size_t columns_ = 0;
  size_t host_column_ = 0;
  // False in an inventory's sections of groups and of variables.
  bool lists_hosts_ = true;
  // Outside a table: the lines that have hosts.
  size_t lines_ = 0;
  size_t fewest_in_a_line_ = SIZE_MAX;
};

}  // namespace

absl::StatusOr<std::vector<Target>> ParseHosts(const std::string& text) {
  if (text.size() > kMaxMebibytes << 20)
    return BadInput("it is larger than the limit of {} MiB for a list of hosts", kMaxMebibytes);
  const std::string plain = absl::StrReplaceAll(DecodeText(text), {{"\r\n", "\n"},
                                                                   {"\r", "\n"},
                                                                   {"\t", " "},
                                                                   {"\u00A0", " "},
                                                                   {"\uFEFF", ""},
                                                                   {"\u200B", ""},
                                                                   {"\x1A", ""},
                                                                   {"\"", ""},
                                                                   {"'", ""}});
  TargetList list;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(plain, '\n')) {
    ++number;
    if (const absl::Status status = list.AddLine(line); !status.ok())
      return WithContext(fmt::format("line {}", number), status);
  }
  return std::move(list).Finish();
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

}  // namespace gpuferry::connect
