// A line of JSON for each row, or for each of a run's events.

#include "lib/model/json.h"
#include "lib/output/formats/format.h"

namespace gpuferry::output {
namespace {

std::string WriteJsonLines(const Output& output) {
  if (output.keep_whole) return ToJson(output.whole, JsonLayout::kOneLine);
  std::string text;
  for (const google::protobuf::Message* row : output.rows)
    text += ToJson(*row, JsonLayout::kOneLine);
  return text;
}

std::string WriteJsonLinesEvent(const v1::Event& event, const v1::Run& /*so_far*/) {
  return ToJson(event, JsonLayout::kOneLine);
}

}  // namespace

extern const Format kJsonLinesFormat = {"jsonl", WriteJsonLines, WriteJsonLinesEvent,
                                        /*replays_events=*/true};

}  // namespace gpuferry::output
