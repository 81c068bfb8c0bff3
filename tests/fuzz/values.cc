// Sizes, counts, lists, times, rates, labels and text, as flags take them.
#include <cmath>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/errors.h"
#include "lib/model/labels.h"
#include "tests/fuzz/target.h"

namespace gpuferry {

void Fuzz(const std::string& input) {
  for (const auto parse : {ParseBytes, ParseCount}) {
    if (const auto value = parse(input); Accepted(value.status()))
      Require(parse(std::to_string(*value)) == value && !FormatBytes(*value).empty());
  }
  for (const auto parse : {ParseByteList, ParseCountList}) {
    if (const auto list = parse(input); Accepted(list.status())) Require(!list->empty());
  }
  for (const auto parse : {ParseSeconds, ParseRate, ParseNumber, ParseShare}) {
    if (const auto value = parse(input); Accepted(value.status()))
      Require(std::isfinite(*value) && *value >= 0 && !FormatSeconds(*value).empty());
  }
  Accepted(ParseSwitch(input).status());
  Labels labels;
  Accepted(AddLabel(input, labels));
  Require(ErrorText(ParseErrorText(absl::StatusCode::kInternal, input)).size() <= 3 * input.size());
  const std::string shown = Printable(DecodeText(input));
  Require(Printable(shown) == shown && CleanUtf8(shown) == shown &&
          TextWidth(shown) <= shown.size());
}

}  // namespace gpuferry
