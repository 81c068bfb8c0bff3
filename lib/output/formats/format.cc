#include "lib/output/formats/format.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "lib/base/text.h"

namespace gpuferry::output {

extern const Format kTableFormat, kJsonFormat, kJsonLinesFormat, kCsvFormat;

namespace {

constexpr std::array kFormats = {&kTableFormat, &kJsonFormat, &kJsonLinesFormat, &kCsvFormat};

}  // namespace

const Format& DefaultFormat() { return kTableFormat; }

absl::StatusOr<const Format*> ParseFormat(const std::string& name) {
  const auto* found = std::ranges::find(kFormats, absl::AsciiStrToLower(name), &Format::name);
  if (found == kFormats.end()) return BadInput("{} is not one of {}", Quoted(name), FormatNames());
  return *found;
}

std::string FormatNames() {
  std::vector<std::string> names;
  names.reserve(kFormats.size());
  for (const Format* format : kFormats) names.emplace_back(format->name);
  return ListInWords(names, "or");
}

LeadingColumns LeadingColumnsOf(const v1::Run& run) {
  return {{"run_id", run.id()},
          {"host", run.has_target() ? run.target() : run.environment().host()},
          {"simulated", run.simulated() ? "true" : "false"}};
}

}  // namespace gpuferry::output
