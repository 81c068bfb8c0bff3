#include "server/experiments/core/spec_rules.h"

#include <google/protobuf/reflection.h>

#include <map>
#include <set>

#include "lib/base/text.h"
#include "lib/model/shapes.h"

namespace gpuferry {

absl::Status CheckRange(std::string_view field, double value, double lowest, double highest) {
  if (value >= lowest && value <= highest) return absl::OkStatus();
  if (field.ends_with("_seconds"))
    return BadInput("{}: {} s is not from {} to {} s", field, value, lowest, highest);
  if (field.ends_with("precision"))
    return BadInput("{}: {:g}% is not from {:g}% to {:g}%", field, 100 * value, 100 * lowest,
                    100 * highest);
  return BadInput("{}: {} is not from {} to {}", field, value, lowest, highest);
}

absl::Status CheckChoice(std::string_view field, const google::protobuf::EnumDescriptor& type,
                         int value, const std::vector<int>& allowed) {
  std::vector<std::string> names;
  for (int i = 1; i < type.value_count(); ++i) {
    const int choice = type.value(i)->number();
    if (!allowed.empty() && std::ranges::count(allowed, choice) == 0) continue;
    if (choice == value) return absl::OkStatus();
    names.push_back(NameOf(type, choice));
  }
  return BadInput("{}: {} is not one of {}", field, NameOf(type, value), ListInWords(names, "or"));
}

absl::Status ResolveChoices(google::protobuf::Message& spec, const std::string& field,
                            const std::vector<int>& defaults, const std::vector<int>& allowed) {
  const google::protobuf::FieldDescriptor* about = spec.GetDescriptor()->FindFieldByName(field);
  const auto list = spec.GetReflection()->GetRepeatedFieldRef<int>(spec, about);
  const std::vector<int> given =
      list.empty() ? defaults : std::vector<int>(list.begin(), list.end());
  spec.GetReflection()->ClearField(&spec, about);
  for (std::set<int> seen; const int value : given) {
    RETURN_IF_ERROR(CheckChoice(field, *about->enum_type(), value, allowed));
    if (seen.insert(value).second) spec.GetReflection()->AddEnumValue(&spec, about, value);
  }
  return absl::OkStatus();
}

absl::Status ResolveCounts(std::string_view field, google::protobuf::RepeatedField<uint32_t>& list,
                           uint32_t highest) {
  for (const uint32_t count : list) RETURN_IF_ERROR(CheckRange(field, count, 1, highest));
  return list.empty() ? absl::OkStatus() : ResolveNumbers(field, list, {});
}

absl::Status ResolveShapes(google::protobuf::RepeatedPtrField<std::string>& list) {
  std::map<std::pair<uint64_t, uint64_t>, std::string> by_size;
  for (const std::string& text : list) {
    const absl::StatusOr<Shape> shape = ParseShape(text);
    RETURN_IF_ERROR(WithContext("shapes", shape.status()));
    by_size[{shape->elements(), shape->rows}] = FormatShape(*shape);
  }
  list.Clear();
  for (const auto& [size, text] : by_size) *list.Add() = text;
  return absl::OkStatus();
}

absl::Status ResolveKernelTime(double seconds, v1::RunSpec& run) {
  if (!run.sampling().has_min_samples() && seconds > 0.1)
    run.mutable_sampling()->set_min_samples(3);
  return CheckRange("kernel_seconds", seconds, 0, 5);
}

std::vector<uint64_t> StepsOfFour(uint64_t first, uint64_t last) {
  std::vector<uint64_t> steps;
  for (uint64_t value = first; value <= last; value *= 4) steps.push_back(value);
  return steps;
}

}  // namespace gpuferry
