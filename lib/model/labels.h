// The user's own KEY=VALUE notes on runs and hosts.
#pragma once

#include <google/protobuf/map.h>

#include <string>

#include "lib/base/status.h"

namespace gpuferry {

using Labels = google::protobuf::Map<std::string, std::string>;

absl::Status AddLabel(const std::string& text, Labels& labels);
absl::Status CheckLabels(const Labels& labels);

// "a=1, b=2", in the order of the keys.
std::string LabelsInWords(const Labels& labels);

}  // namespace gpuferry
