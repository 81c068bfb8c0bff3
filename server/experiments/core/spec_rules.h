// The checks that specs have in common. Each error begins with the field's name.
#pragma once

#include <google/protobuf/message.h>

#include <algorithm>
#include <string_view>
#include <type_traits>
#include <vector>

#include "gpuferry/v1/spec.pb.h"
#include "lib/model/names.h"

namespace gpuferry {

using EnumList = google::protobuf::RepeatedField<int>;

// Refuses NaN too.
absl::Status CheckRange(std::string_view field, double value, double lowest, double highest);

// An empty `allowed` allows every value of the type.
absl::Status CheckChoice(std::string_view field, const google::protobuf::EnumDescriptor& type,
                         int value, const std::vector<int>& allowed);

template <typename Enum>
absl::Status CheckChoice(std::string_view field, Enum value, const std::vector<int>& allowed = {}) {
  return CheckChoice(field, *google::protobuf::GetEnumDescriptor<Enum>(), value, allowed);
}

// For the spec's list of enum values with that name: gives an empty one its defaults, drops
// duplicates and checks the rest. The order is kept.
absl::Status ResolveChoices(google::protobuf::Message& spec, const std::string& field,
                            const std::vector<int>& defaults, const std::vector<int>& allowed = {});

// Gives an empty list its defaults, sorts it, drops duplicates and refuses values below `lowest`.
template <typename Number>
absl::Status ResolveNumbers(std::string_view field, google::protobuf::RepeatedField<Number>& list,
                            const std::vector<Number>& defaults,
                            std::type_identity_t<Number> lowest = 1) {
  if (list.empty()) list.Add(defaults.begin(), defaults.end());
  std::sort(list.begin(), list.end());
  list.erase(std::unique(list.begin(), list.end()), list.end());
  if (list[0] >= lowest) return absl::OkStatus();
  return BadInput("{}: {} is below the smallest possible, {}", field, list[0], lowest);
}

// Sorts a list that may be empty, drops duplicates, and refuses values outside 1 to `highest`.
absl::Status ResolveCounts(std::string_view field, google::protobuf::RepeatedField<uint32_t>& list,
                           uint32_t highest);

// Spells each shape in one way, sorts them by size and drops duplicates.
absl::Status ResolveShapes(google::protobuf::RepeatedPtrField<std::string>& list);

// Checks a time for the synthetic kernel. A long one gets fewer samples by default.
absl::Status ResolveKernelTime(double seconds, v1::RunSpec& run);

// For the specs that have an `operations_per_byte`.
template <typename Spec>
absl::Status ResolveOperations(Spec& spec, bool synthetic) {
  if (!synthetic && spec.has_operations_per_byte())
    return BadInput("operations_per_byte: only the synthetic workload takes it");
  if (synthetic && !spec.has_operations_per_byte()) spec.set_operations_per_byte(1);
  return CheckRange("operations_per_byte", spec.operations_per_byte(), 0, 1e6);
}

// `first`, four times that, and so on up to `last`.
std::vector<uint64_t> StepsOfFour(uint64_t first, uint64_t last);

template <typename List>
auto Largest(const List& sorted) {
  return sorted[sorted.size() - 1];
}

inline bool Has(const EnumList& list, int value) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

template <typename Enum>
std::vector<Enum> AsEnums(const EnumList& list) {
  std::vector<Enum> values;
  for (const int value : list) values.push_back(static_cast<Enum>(value));
  return values;
}

}  // namespace gpuferry
