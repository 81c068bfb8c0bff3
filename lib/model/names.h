// Enum values as flags, CSV cells and metric labels spell them: MEMORY_WRITE_COMBINED is
// "write-combined".
#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/generated_enum_reflection.h>

#include <string>
#include <string_view>

#include "lib/base/status.h"

namespace gpuferry {

// A value that this release does not know is spelled as its number.
std::string NameOf(const google::protobuf::EnumDescriptor& type, int value);

// Takes any case, and underscores for dashes. The error lists the choices.
absl::StatusOr<int> ParseName(const google::protobuf::EnumDescriptor& type, std::string_view text);

template <typename Enum>
std::string NameOf(Enum value) {
  return NameOf(*google::protobuf::GetEnumDescriptor<Enum>(), value);
}

template <typename Enum>
absl::StatusOr<Enum> ParseName(std::string_view text) {
  ASSIGN_OR_RETURN(const int value, ParseName(*google::protobuf::GetEnumDescriptor<Enum>(), text));
  return static_cast<Enum>(value);
}

}  // namespace gpuferry
