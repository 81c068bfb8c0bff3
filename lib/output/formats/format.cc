#include "lib/output/formats/format.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "lib/base/text.h"
#include "lib/model/json.h"
#include "lib/output/text/text.h"

namespace gpuferry::output {

namespace {

std::string WriteText(const Output& output, const Display& display) {
  return RenderText(output.document({display.terminal.width, display.details, display.plots,
                                     display.terminal.unicode}),
                    display.terminal, display.details);
}

std::string WriteJson(const Output& output, const Display& /*display*/) {
  return ToJson(output.whole, JsonLayout::kIndented);
}

std::string WriteJsonLines(const Output& output, const Display& /*display*/) {
  if (output.keep_whole) return ToJson(output.whole, JsonLayout::kOneLine);
  std::string text;
  for (const google::protobuf::Message* row : output.rows)
    text += ToJson(*row, JsonLayout::kOneLine);
  return text;
}

std::string WriteJsonEvent(const v1::Event& event, const v1::Run& /*so_far*/) {
  return ToJson(event, JsonLayout::kOneLine);
}

constexpr std::array kFormats = std::to_array<Format>({
    {"table", WriteText},
    {"json", WriteJson},
    {"jsonl", WriteJsonLines, WriteJsonEvent, /*replays_events=*/true},
    {"csv", WriteCsv, WriteCsvEvent},
});

}  // namespace

const Format& DefaultFormat() { return kFormats[0]; }

absl::StatusOr<const Format*> ParseFormat(const std::string& name) {
  const auto* found = std::ranges::find(kFormats, absl::AsciiStrToLower(name), &Format::name);
  if (found == kFormats.end()) return BadInput("{} is not one of {}", Quoted(name), FormatNames());
  return found;
}

std::string FormatNames() {
  std::vector<std::string> names;
  names.reserve(kFormats.size());
  for (const Format& format : kFormats) names.emplace_back(format.name);
  return ListInWords(names, "or");
}

LeadingColumns LeadingColumnsOf(const v1::Run& run) {
  return {{"run_id", run.id()},
          {"host", run.has_target() ? run.target() : run.environment().host()},
          {"simulated", run.simulated() ? "true" : "false"}};
}

}  // namespace gpuferry::output
