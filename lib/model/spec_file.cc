#include "lib/model/spec_file.h"

#include <google/protobuf/struct.pb.h>

#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/json.h"
#include "lib/model/names.h"

namespace gpuferry {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Struct;
using google::protobuf::Value;

absl::Status Canonicalise(const Descriptor& type, Struct& object, const std::string& path);

// Rewrites one value into what the proto JSON parser takes.
absl::Status Canonicalise(const FieldDescriptor& field, Value& value, const std::string& path) {
  if (field.is_map()) return absl::OkStatus();
  if (value.has_struct_value() && field.message_type() != nullptr)
    return Canonicalise(*field.message_type(), *value.mutable_struct_value(), path + ".");
  if (value.has_number_value() && field.type() == FieldDescriptor::TYPE_STRING)
    value.set_string_value(fmt::format("{}", value.number_value()));
  if (!value.has_string_value()) return absl::OkStatus();
  const std::string text = value.string_value();
  if (field.enum_type() != nullptr && field.enum_type()->FindValueByName(text) == nullptr) {
    const absl::StatusOr<int> number = ParseName(*field.enum_type(), text);
    RETURN_IF_ERROR(WithContext(path, number.status()));
    value.set_number_value(*number);
  } else if (field.type() == FieldDescriptor::TYPE_UINT64) {
    const bool counts = field.name() == "elements" || field.name() == "repeats";
    const absl::StatusOr<uint64_t> number = counts ? ParseCount(text) : ParseBytes(text);
    RETURN_IF_ERROR(WithContext(path, number.status()));
    value.set_string_value(std::to_string(*number));
  }
  return absl::OkStatus();
}

absl::Status Canonicalise(const Descriptor& type, Struct& object, const std::string& path) {
  for (auto& [name, value] : *object.mutable_fields()) {
    const FieldDescriptor* field = type.FindFieldByName(name);
    if (field == nullptr) field = type.FindFieldByCamelcaseName(name);
    if (field == nullptr) {
      std::vector<std::string> known;
      known.reserve(type.field_count());
      for (int i = 0; i < type.field_count(); ++i) known.emplace_back(type.field(i)->name());
      return WithHint(BadInput("unknown field {}", Quoted(path + name)),
                      fmt::format("the fields there are {}", ListInWords(known)));
    }
    if (field->is_repeated() && !field->is_map() && !value.has_list_value() &&
        !value.has_null_value()) {
      const Value only = value;
      *value.mutable_list_value()->add_values() = only;
    }
    if (!value.has_list_value()) {
      RETURN_IF_ERROR(Canonicalise(*field, value, path + name));
      continue;
    }
    for (Value& item : *value.mutable_list_value()->mutable_values())
      RETURN_IF_ERROR(Canonicalise(*field, item, path + name));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::RunSpec> ParseSpec(const std::string& text) {
  Struct object;
  RETURN_IF_ERROR(
      WithHint(FromJson(DecodeText(text), UnknownFields::kRefuse, object),
               "a spec is a JSON object; 'gpuferry run transfer --print-spec' prints one"));
  if (const auto saved = object.fields().find("spec");
      saved != object.fields().end() && saved->second.has_struct_value()) {
    object = Struct(saved->second.struct_value());
  }
  RETURN_IF_ERROR(Canonicalise(*v1::RunSpec::descriptor(), object, ""));
  v1::RunSpec spec;
  RETURN_IF_ERROR(FromJson(ToJson(object, JsonLayout::kOneLine), UnknownFields::kRefuse, spec));
  return spec;
}

absl::StatusOr<v1::RunSpec> ReadSpecFile(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return AsBadInput(text.status());
  absl::StatusOr<v1::RunSpec> spec = ParseSpec(*text);
  RETURN_IF_ERROR(WithContext(Printable(path), spec.status()));
  return spec;
}

}  // namespace gpuferry
