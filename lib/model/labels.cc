#include "lib/model/labels.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "lib/base/text.h"

namespace gpuferry {

absl::Status AddLabel(const std::string& text, Labels& labels) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos) return BadInput("{} is not KEY=VALUE", Quoted(text));
  labels[CleanUtf8(Trim(text.substr(0, equals)))] = CleanUtf8(Trim(text.substr(equals + 1)));
  return CheckLabels(labels);
}

absl::Status CheckLabels(const Labels& labels) {
  constexpr size_t kMost = 32;
  constexpr size_t kLongest = 256;
  if (labels.size() > kMost)
    return BadInput("{} labels are more than the limit of {}", labels.size(), kMost);
  for (const auto& [key, value] : labels) {
    if (key.empty()) return BadInput("a label needs a key");
    if (key.size() + value.size() > kLongest)
      return BadInput("the label {} is longer than the limit of {} bytes", Quoted(key), kLongest);
  }
  return absl::OkStatus();
}

std::string LabelsInWords(const Labels& labels) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : labels) parts.push_back(fmt::format("{}={}", key, value));
  std::ranges::sort(parts);
  return absl::StrJoin(parts, ", ");
}

}  // namespace gpuferry
