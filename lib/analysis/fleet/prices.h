// The file of `fleet compare --prices`.
#pragma once

#include <map>
#include <string>

#include "lib/base/status.h"

namespace gpuferry::fleet {

// Dollars an hour, by instance name.
using Prices = std::map<std::string, double>;

// Reads CSV as spreadsheets save it: the columns "instance" and "dollars_per_hour" among any
// others, or just those two with no header. What is wrong or ambiguous is refused by its line.
absl::StatusOr<Prices> ParsePrices(const std::string& bytes);

}  // namespace gpuferry::fleet
