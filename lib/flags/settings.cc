#include <toml++/toml.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/flags/command_line.h"

namespace gpuferry {
namespace {

constexpr uint64_t kLargestFile = kMiB;
constexpr int kMostDots = 2000;

absl::StatusOr<std::string> ScalarText(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  return BadInput("it takes one string, number or boolean");
}

// For a repeated flag, an array gives one value an item, and a table one KEY=VALUE an entry.
absl::StatusOr<std::vector<std::string>> ValuesOf(const toml::node& node, bool repeated) {
  std::vector<std::string> values;
  if (repeated && node.is_array()) {
    for (const toml::node& item : *node.as_array()) {
      ASSIGN_OR_RETURN(values.emplace_back(), ScalarText(item));
    }
  } else if (repeated && node.is_table()) {
    for (const auto& [key, item] : *node.as_table()) {
      ASSIGN_OR_RETURN(const std::string value, ScalarText(item));
      values.push_back(fmt::format("{}={}", key.str(), value));
    }
  } else {
    ASSIGN_OR_RETURN(values.emplace_back(), ScalarText(node));
  }
  return values;
}

absl::Status SetAll(const Flag& flag, const absl::StatusOr<std::vector<std::string>>& values) {
  RETURN_IF_ERROR(values.status());
  for (const std::string& value : *values) RETURN_IF_ERROR(flag.set(value));
  return absl::OkStatus();
}

}  // namespace

absl::Status ApplyEnvironment(const std::vector<Flag>& flags, const std::string& prefix,
                              std::vector<std::string>& given) {
  for (const Flag& flag : flags) {
    std::string variable = prefix;
    for (const char c : flag.name.substr(2))
      variable += c == '-' ? '_' : static_cast<char>(std::toupper(c));
    const std::optional<std::string> value = EnvironmentValue(variable);
    if (!value || std::ranges::count(given, flag.name) > 0) continue;
    RETURN_IF_ERROR(WithContext(
        variable, SetAll(flag, flag.repeated ? Split(*value, ',') : std::vector{*value})));
    given.push_back(flag.name);
  }
  return absl::OkStatus();
}

absl::Status ApplyToml(const std::vector<Flag>& flags, const std::string& text,
                       const std::vector<std::string>& given) {
  // Each dot in a key nests a table, and toml++ recurses through those without a limit.
  if (std::ranges::count(text, '.') > kMostDots)
    return BadInput("it has more dots than the limit of {}", kMostDots);
  toml::table table;
  try {
    table = toml::parse(DecodeText(text));
  } catch (const toml::parse_error& error) {
    const auto example = std::ranges::find(flags, "ADDRESS", &Flag::value);
    return WithHint(
        BadInput("line {}: {}", error.source().begin.line, Printable(error.description())),
        fmt::format("the file is TOML, with lines such as {} = \"127.0.0.1:7461\"",
                    example == flags.end() ? "key" : example->name.substr(2)));
  }
  std::set<std::string> seen;
  for (const auto& [key, node] : table) {
    std::string name = "--" + std::string(key.str());
    std::ranges::replace(name, '_', '-');
    const std::string place = fmt::format("line {}", key.source().begin.line);
    const auto flag = std::ranges::find(flags, name, &Flag::name);
    if (flag == flags.end() || name == "--config")
      return WithHint(BadInput("{}: unknown key {}", place, Quoted(key.str())),
                      "the keys are the options in --help, without their dashes");
    if (!seen.insert(name).second) return BadInput("{}: {} is set twice", place, name.substr(2));
    if (std::ranges::count(given, name) == 0)
      RETURN_IF_ERROR(WithContext(place + ": " + name.substr(2),
                                  SetAll(*flag, ValuesOf(node, flag->repeated))));
  }
  return absl::OkStatus();
}

absl::Status ApplyTomlFile(const std::vector<Flag>& flags, const std::string& path,
                           const std::vector<std::string>& given) {
  const absl::StatusOr<std::string> text = ReadFile(path, kLargestFile);
  if (!text.ok()) return WithContext("--config", AsBadInput(text.status()));
  return WithContext(Printable(path), ApplyToml(flags, *text, given));
}

}  // namespace gpuferry
