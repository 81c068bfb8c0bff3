#include "lib/model/names.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <vector>

#include "lib/base/text.h"

namespace gpuferry {
namespace {

std::string Dashed(std::string_view name) {
  std::string dashed = absl::AsciiStrToLower(std::string(name));
  std::ranges::replace(dashed, '_', '-');
  return dashed;
}

}  // namespace

std::string NameOf(const google::protobuf::EnumDescriptor& type, int value) {
  const google::protobuf::EnumValueDescriptor* known = type.FindValueByNumber(value);
  if (known == nullptr) return std::to_string(value);
  const size_t prefix = type.value(0)->name().size() - std::string_view("UNSPECIFIED").size();
  return Dashed(std::string(known->name()).substr(prefix));
}

absl::StatusOr<int> ParseName(const google::protobuf::EnumDescriptor& type, std::string_view text) {
  const std::string wanted = Dashed(Trim(text));
  std::vector<std::string> choices;
  for (int i = 1; i < type.value_count(); ++i) {
    choices.push_back(NameOf(type, type.value(i)->number()));
    if (wanted == choices.back()) return type.value(i)->number();
  }
  return BadInput("{} is not one of {}", Quoted(text), ListInWords(choices, "or"));
}

}  // namespace gpuferry
