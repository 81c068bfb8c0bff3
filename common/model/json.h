#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <string_view>

#include "common/base/status.h"

namespace gpuferry {

enum class JsonLayout { kOneLine, kIndented };

// Canonical proto JSON with snake_case names, ending in a newline.
std::string ToJson(const google::protobuf::Message& message, JsonLayout layout);

enum class UnknownFields { kRefuse, kIgnore };

absl::Status FromJson(std::string_view json, UnknownFields unknown,
                      google::protobuf::Message& message);

}  // namespace gpuferry
