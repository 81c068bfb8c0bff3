#include "lib/analysis/fleet/dollars.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <optional>

#include "lib/base/text.h"

namespace gpuferry::fleet {
namespace {

// No instance is near either, and between them no ratio of costs overflows.
constexpr double kLeastDollars = 1e-6;
constexpr double kMostDollars = 1e6;

using Words = std::initializer_list<std::string_view>;

bool DropPrefix(std::string& text, Words prefixes) {
  const auto* found =
      std::ranges::find_if(prefixes, [&](std::string_view each) { return text.starts_with(each); });
  if (found != prefixes.end()) text = Trim(text.substr(found->size()));
  return found != prefixes.end();
}

bool DropSuffix(std::string& text, Words suffixes) {
  const auto* found =
      std::ranges::find_if(suffixes, [&](std::string_view each) { return text.ends_with(each); });
  if (found != suffixes.end()) text = Trim(text.substr(0, text.size() - found->size()));
  return found != suffixes.end();
}

bool AllDigits(const std::string& text) { return std::ranges::all_of(text, absl::ascii_isdigit); }

// The digits of "1234", or of "1,234" with any one kind of thousands separator.
std::optional<std::string> Ungrouped(const std::string& whole) {
  const size_t first = whole.find_first_of(",. '");
  if (first == std::string::npos) return AllDigits(whole) ? std::optional(whole) : std::nullopt;
  if (first == 0 || first > 3 || whole[0] == '0') return std::nullopt;
  std::string digits;
  for (const std::string& group : std::vector<std::string>(absl::StrSplit(whole, whole[first]))) {
    if (!AllDigits(group) || (!digits.empty() && group.size() != 3)) return std::nullopt;
    digits += group;
  }
  return digits;
}

std::optional<Dollars> ParseUnsigned(const std::string& text) {
  const size_t exponent = std::min(text.find('e'), text.size());
  std::string whole = text.substr(0, exponent);
  std::string fraction;
  Dollars dollars;
  // A mark that comes twice separates thousands.
  if (const size_t mark = whole.find_last_of(".,");
      mark != std::string::npos && whole.find(whole[mark]) == mark) {
    dollars.decimal_mark = whole[mark];
    dollars.ambiguous = exponent == text.size() && Ungrouped(whole).has_value();
    fraction = whole.substr(mark + 1);
    whole.resize(mark);
  }
  const std::optional<std::string> digits = Ungrouped(whole);
  if (!digits || !AllDigits(fraction) ||
      !absl::SimpleAtod(*digits + "." + fraction + text.substr(exponent), &dollars.amount))
    return std::nullopt;
  return dollars;
}

}  // namespace

bool NamesOtherCurrency(const std::string& text) {
  constexpr std::array kSigns = {"€", "£", "¥", "￥", "₹",  "₩", "₽",
                                 "₪", "₺", "¢", "元", "円", "zł"};
  constexpr std::array kWords = std::to_array<std::string_view>(
      {"eur", "euro", "euros", "gbp", "jpy", "yen", "cny", "rmb", "inr", "krw", "chf", "cad",
       "aud", "nzd",  "sgd",   "hkd", "brl", "mxn", "sek", "nok", "dkk", "pln", "kr",  "cents",
       "a$",  "au$",  "c$",    "ca$", "nz$", "s$",  "hk$", "r$",  "mx$", "nt$"});
  if (std::ranges::any_of(kSigns,
                          [&](const char* sign) { return text.find(sign) != std::string::npos; }))
    return true;
  std::string letters = absl::AsciiStrToLower(text);
  std::ranges::replace_if(
      letters, [](char c) { return !absl::ascii_isalpha(c) && c != '$'; }, ' ');
  return std::ranges::any_of(Split(letters, ' '), [&](const std::string& word) {
    return std::ranges::count(kWords, word) > 0;
  });
}

absl::StatusOr<Dollars> ParseDollars(const std::string& text) {
  if (NamesOtherCurrency(text)) {
    return WithHint(BadInput("{} is in another currency", Quoted(text)),
                    "convert the prices to US dollars");
  }
  std::string bare = absl::StrReplaceAll(absl::AsciiStrToLower(text), {{"’", "'"}, {"−", "-"}});
  DropSuffix(bare, {"/h", "/hr", "/hour", "per hour", "hourly"});
  // Accountants put a negative amount in brackets. Either sign may come before or after the "$".
  bool negative = DropPrefix(bare, {"-", "("});
  DropPrefix(bare, {"us$", "usd", "$"});
  negative = DropPrefix(bare, {"-", "("}) || negative;
  if (negative) DropSuffix(bare, {")"});
  DropSuffix(bare, {"us$", "$us", "usd", "$"});
  const std::optional<Dollars> dollars = ParseUnsigned(bare);
  if (!dollars) return BadInput("{} is not a number", Quoted(text));
  if (negative) return BadInput("{} is negative", Quoted(text));
  if (dollars->amount < kLeastDollars) {
    return WithHint(
        BadInput("{} is zero{}", Quoted(text), dollars->amount > 0 ? ", or nearly" : ""),
        "leave out an instance that has no price");
  }
  if (dollars->amount > kMostDollars)
    return BadInput("{} is too large for an hour's price", Quoted(text));
  return *dollars;
}

}  // namespace gpuferry::fleet
