// An hourly price, as a spreadsheet of any locale shows it.
#pragma once

#include <string>

#include "lib/base/status.h"

namespace gpuferry::fleet {

struct Dollars {
  double amount = 0;
  // '.', ',', or 0 for a whole number.
  char decimal_mark = 0;
  // Whether that mark could also separate thousands, as in "1,234".
  bool ambiguous = false;
};

// "3.06", "$1,234.50", "3,06 USD" or "$3.06/hr". The amount is above 0.
absl::StatusOr<Dollars> ParseDollars(const std::string& text);

// Whether the text has the sign or the code of a currency other than the US dollar.
bool NamesOtherCurrency(const std::string& text);

}  // namespace gpuferry::fleet
