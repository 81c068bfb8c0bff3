#include "lib/model/json.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry {
namespace {

// Scripts should find `simulated: false` and `findings: []`. Protobuf 26 renamed the option.
template <typename Options>
void PrintDefaults(Options& options) {
  if constexpr (requires { options.always_print_fields_with_no_presence; }) {
    options.always_print_fields_with_no_presence = true;
  } else {
    options.always_print_primitive_fields = true;
  }
}

}  // namespace

absl::Status CheckNesting(std::string_view json) {
  constexpr int kDeepest = 32;
  int depth = 0;
  char quote = 0;
  for (size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (quote != 0) {
      if (c == quote) quote = 0;
      if (c == '\\') ++i;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > kDeepest) {
      return BadInput("it is nested deeper than the limit of {} levels", kDeepest);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckDensity(std::string_view json) {
  constexpr size_t kAlwaysAllowed = 100'000;
  constexpr size_t kFewestBytesEach = 32;
  const size_t objects = std::ranges::count(json, '{');
  if (objects <= std::max(kAlwaysAllowed, json.size() / kFewestBytesEach)) return absl::OkStatus();
  return BadInput("it has {} objects with next to nothing in them", FormatCount(objects));
}

std::string ToJson(const google::protobuf::Message& message, JsonLayout layout) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  options.add_whitespace = layout == JsonLayout::kIndented;
  PrintDefaults(options);
  std::string json;
  // Only a timestamp beyond the year 9999 has no JSON form.
  if (!google::protobuf::util::MessageToJsonString(message, &json, options).ok()) json = "{}";
  if (!json.ends_with('\n')) json += '\n';
  return json;
}

absl::Status FromJson(std::string_view json, UnknownFields unknown,
                      google::protobuf::Message& message) {
  RETURN_IF_ERROR(CheckNesting(json));
  RETURN_IF_ERROR(CheckDensity(json));
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = unknown == UnknownFields::kIgnore;
  message.Clear();
  const auto status =
      google::protobuf::util::JsonStringToMessage(std::string(json), &message, options);
  if (status.ok()) return absl::OkStatus();
  // Later lines quote the input with a caret under it.
  std::vector<std::string> lines = Split(std::string(status.message()), '\n');
  const std::string near = lines.size() > 1 && !lines[1].empty() ? " near " + Quoted(lines[1]) : "";
  return BadInput("{}{}", Printable(lines[0]), near);
}

}  // namespace gpuferry
