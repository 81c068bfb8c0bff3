#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <string_view>

#include "lib/base/status.h"

namespace gpuferry {

enum class JsonLayout { kOneLine, kIndented };

// Canonical proto JSON with snake_case names, ending in a newline.
std::string ToJson(const google::protobuf::Message& message, JsonLayout layout);

// Refuses nesting that would overflow a recursive parser's stack, or a copy's.
absl::Status CheckNesting(std::string_view json);
// Refuses a great many empty objects, each of which would take a hundred times its text's memory.
absl::Status CheckDensity(std::string_view json);

enum class UnknownFields { kRefuse, kIgnore };

absl::Status FromJson(std::string_view json, UnknownFields unknown,
                      google::protobuf::Message& message);

}  // namespace gpuferry
