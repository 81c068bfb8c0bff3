// Price files.
#include "lib/analysis/fleet/prices.h"

#include "lib/base/text.h"
#include "tests/fuzz/target.h"

namespace gpuferry {

void Fuzz(const std::string& input) {
  const absl::StatusOr<fleet::Prices> prices = fleet::ParsePrices(input);
  if (!Accepted(prices.status())) return;
  Require(!prices->empty());
  for (const auto& [name, price] : *prices)
    Require(!name.empty() && Printable(name) == name && price > 0 && price <= 1e6);
}

}  // namespace gpuferry
