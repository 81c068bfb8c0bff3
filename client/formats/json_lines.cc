// A line of JSON for each row, or for each of a run's events.

#include "client/formats/format.h"
#include "common/model/json.h"

namespace gpuferry {
namespace {

std::string Write(const Output& output) {
  if (output.keep_whole) return ToJson(output.whole, JsonLayout::kOneLine);
  std::string text;
  for (const google::protobuf::Message* row : output.rows)
    text += ToJson(*row, JsonLayout::kOneLine);
  return text;
}

std::string WriteEvent(const v1::Event& event, const v1::Run& /*so_far*/) {
  return ToJson(event, JsonLayout::kOneLine);
}

}  // namespace

extern const Format kJsonLinesFormat = {"jsonl", Write, WriteEvent, /*replays_events=*/true};

}  // namespace gpuferry
