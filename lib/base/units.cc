#include "lib/base/units.h"

#include <absl/numeric/int128.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <optional>

#include "lib/base/text.h"

namespace gpuferry {
namespace {

constexpr uint64_t kLargest = std::numeric_limits<uint64_t>::max();
constexpr uint64_t kLongestList = 100'000;
constexpr size_t kLongestValue = 100;
constexpr std::string_view kDigits = "0123456789";

using Parser = absl::StatusOr<uint64_t> (*)(std::string_view);

absl::Status CheckLength(std::string_view value) {
  if (value.size() <= kLongestValue) return absl::OkStatus();
  return BadInput("{} is longer than the limit of {} characters", Quoted(value), kLongestValue);
}

// Takes the leading digits off `text`.
std::string TakeDigits(std::string& text) {
  std::string digits = text.substr(0, text.find_first_not_of(kDigits));
  text.erase(0, digits.size());
  return digits;
}

// What "k", "Mi" and the like multiply by, where a prefix without "i" is a power of `base`.
std::optional<uint64_t> Multiplier(std::string_view prefix, uint64_t base) {
  if (prefix.empty()) return 1;
  const size_t power = std::string_view("kmgt").find(prefix[0]);
  if (power == std::string_view::npos || (prefix.size() > 1 && prefix.substr(1) != "i")) return {};
  uint64_t multiplier = 1;
  for (size_t i = 0; i <= power; ++i) multiplier *= prefix.size() > 1 ? 1024 : base;
  return multiplier;
}

// Exact decimal arithmetic: a double cannot represent every integer above 2^53.
absl::StatusOr<uint64_t> ParseWhole(std::string_view original, bool bytes) {
  RETURN_IF_ERROR(CheckLength(original));
  absl::Status malformed = BadInput(
      "{} is not {}", Quoted(original),
      bytes ? "a size, such as 4096, 64MiB or 1.5GB" : "a count, such as 20, 800k or 2^25");
  absl::Status too_large = BadInput("{} is too large: the limit is 2^64 - 1", Quoted(original));
  std::string text = absl::AsciiStrToLower(Trim(original));
  std::erase(text, '_');
  if (text.starts_with('-')) return BadInput("{} is negative", Quoted(original));
  if (unsigned power = 0; text.starts_with("2^") && absl::SimpleAtoi(text.substr(2), &power)) {
    if (power >= 64) return too_large;
    return uint64_t{1} << power;
  }

  std::string digits = TakeDigits(text);
  int exponent = 0;
  if (text.starts_with('.')) {
    const std::string fraction = TakeDigits(text.erase(0, 1));
    digits += fraction;
    exponent -= static_cast<int>(fraction.size());
  }
  if (text.starts_with('e')) {
    uint32_t written = 0;
    if (!absl::SimpleAtoi(TakeDigits(text.erase(0, 1)), &written)) return malformed;
    exponent += static_cast<int>(std::min(written, 1000U));
  }
  std::string unit = Trim(text);
  const bool says_bytes = bytes && unit.ends_with('b');
  if (says_bytes) unit.pop_back();
  const std::optional<uint64_t> multiplier = Multiplier(unit, bytes && !says_bytes ? 1024 : 1000);
  if (digits.empty() || !multiplier) return malformed;

  uint64_t mantissa = 0;
  if (!absl::SimpleAtoi(digits, &mantissa)) return too_large;
  absl::uint128 value = absl::uint128(mantissa) * *multiplier;
  bool exact = true;
  for (; exponent < 0; ++exponent, value /= 10) exact = exact && value % 10 == 0;
  for (; exponent > 0 && value <= kLargest; --exponent) value *= 10;
  if (value > kLargest) return too_large;
  // "0.1MiB" means about that much, but "1.5" bytes is a mistake.
  if (!exact && *multiplier == 1) return BadInput("{} is not a whole number", Quoted(original));
  return static_cast<uint64_t>(value);
}

absl::StatusOr<std::vector<uint64_t>> ParseRange(const std::string& text, Parser parse) {
  const size_t dots = text.find("..");
  const size_t mark = text.find_first_of(":+", dots);
  ASSIGN_OR_RETURN(const uint64_t first, parse(text.substr(0, dots)));
  ASSIGN_OR_RETURN(const uint64_t last, parse(text.substr(0, mark).substr(dots + 2)));
  if (first == 0 || first > last) {
    return BadInput("the range {} must start above 0 and go upwards", Quoted(text));
  }
  std::vector<uint64_t> values;
  if (mark == std::string::npos) {
    for (uint64_t value = first; value < last; value = SaturatingMultiply(value, 2)) {
      values.push_back(value);
    }
    values.push_back(last);
    return values;
  }
  const bool counted = text[mark] == ':';
  ASSIGN_OR_RETURN(const uint64_t number, (counted ? ParseCount : parse)(text.substr(mark + 1)));
  if (number < (counted ? 2U : 1U)) {
    return BadInput("the range {} needs {}", Quoted(text),
                    counted ? "at least 2 values" : "a step above 0");
  }
  const uint64_t steps = counted ? number - 1 : (last - first) / number;
  if (steps >= kLongestList) {
    return BadInput("the range {} has more than {} values", Quoted(text), kLongestList);
  }
  for (uint64_t i = 0; i <= steps; ++i) {
    values.push_back(first + (counted
                                  ? static_cast<uint64_t>(absl::uint128(last - first) * i / steps)
                                  : number * i));
  }
  return values;
}

absl::StatusOr<std::vector<uint64_t>> ParseList(std::string_view text, Parser parse) {
  std::vector<uint64_t> values;
  for (const std::string& item : Split(text, ',')) {
    if (!values.empty() && item.size() > 2 && item[0] == '0' &&
        kDigits.find(item[1]) != std::string::npos) {
      return WithHint(BadInput("commas in {} separate values", Quoted(text)),
                      "write large numbers as 32000000 or 32e6");
    }
    if (item.find("..") == std::string::npos) {
      ASSIGN_OR_RETURN(values.emplace_back(), parse(item));
    } else {
      ASSIGN_OR_RETURN(const std::vector<uint64_t> range, ParseRange(item, parse));
      values.insert(values.end(), range.begin(), range.end());
    }
    if (values.size() > kLongestList)
      return BadInput("the list {} has more than {} values", Quoted(text), kLongestList);
  }
  return values;
}

// Up to three significant digits, without trailing zeros.
std::string Short(double value) {
  std::string text = FormatNumber(value);
  if (text.find('.') == std::string::npos) return text;
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace

absl::StatusOr<uint64_t> ParseBytes(std::string_view text) { return ParseWhole(text, true); }
absl::StatusOr<uint64_t> ParseCount(std::string_view text) { return ParseWhole(text, false); }

absl::StatusOr<std::vector<uint64_t>> ParseByteList(std::string_view text) {
  return ParseList(text, ParseBytes);
}

absl::StatusOr<std::vector<uint64_t>> ParseCountList(std::string_view text) {
  return ParseList(text, ParseCount);
}

absl::StatusOr<double> ParseSeconds(std::string_view text) {
  const std::map<std::string, double> units = {
      {"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1},
      {"m", 60},    {"min", 60},  {"h", 3600},  {"d", 86400}, {"w", 604800}};
  constexpr std::string_view kNumber = "0123456789.";
  RETURN_IF_ERROR(CheckLength(text));
  std::string rest = absl::AsciiStrToLower(Trim(text));
  if (rest == "0") return 0.0;
  double seconds = 0;
  do {
    const size_t unit_start = std::min(rest.find_first_not_of(kNumber), rest.size());
    const size_t unit_end = std::min(rest.find_first_of(kNumber, unit_start), rest.size());
    const auto unit = units.find(Trim(rest.substr(unit_start, unit_end - unit_start)));
    double number = 0;
    if (unit == units.end() || !absl::SimpleAtod(rest.substr(0, unit_start), &number) ||
        number > 1e15) {
      return BadInput("{} is not a duration with a unit, such as 8ms, 30s, 5m or 7d", Quoted(text));
    }
    seconds += number * unit->second;
    rest.erase(0, unit_end);
  } while (!rest.empty());
  return seconds;
}

absl::StatusOr<double> ParseRate(std::string_view text) {
  std::string size = Trim(text);
  if (absl::AsciiStrToLower(size).ends_with("/s")) size.resize(size.size() - 2);
  const absl::StatusOr<uint64_t> bytes = ParseBytes(size);
  if (!bytes.ok() || !absl::AsciiStrToLower(size).ends_with('b'))
    return BadInput("{} is not a rate with a unit, such as 20GB/s", Quoted(text));
  return static_cast<double>(*bytes);
}

absl::StatusOr<double> ParseNumber(std::string_view text) {
  std::string number = Trim(text);
  const bool percent = number.ends_with('%');
  if (percent) number.pop_back();
  double value = 0;
  if (!absl::SimpleAtod(number, &value) || !std::isfinite(value) || value < 0) {
    return BadInput("{} is not a number of 0 or more", Quoted(text));
  }
  return percent ? value / 100 : value;
}

absl::StatusOr<double> ParseShare(std::string_view text) {
  ASSIGN_OR_RETURN(const double share, ParseNumber(text));
  if (share >= 1) return BadInput("{} is not a share below 1, such as 5% or 0.05", Quoted(text));
  return share;
}

absl::StatusOr<bool> ParseSwitch(std::string_view text) {
  const std::string word = absl::AsciiStrToLower(Trim(text));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  return BadInput("{} is neither true nor false", Quoted(text));
}

std::string FormatBytes(uint64_t bytes) {
  constexpr std::array<std::string_view, 6> kBinary = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  constexpr std::array<std::string_view, 6> kDecimal = {"kB", "MB", "GB", "TB", "PB", "EB"};
  if (bytes < 1000) return fmt::format("{} B", bytes);
  uint64_t significant = bytes;
  while (significant % 10 == 0) significant /= 10;
  const bool decimal = bytes < kKiB || (bytes % 100 == 0 && significant < 1000);
  const double base = decimal ? 1000 : 1024;
  if (decimal && bytes % 100 != 0) return fmt::format("{} B", bytes);
  size_t unit = 0;
  double value = static_cast<double>(bytes) / base;
  for (; value >= base; ++unit) value /= base;
  return fmt::format("{} {}", Short(value), (decimal ? kDecimal : kBinary).at(unit));
}

std::string FormatSeconds(double seconds) {
  if (seconds < 0.9995e-3) return FormatNumber(seconds * 1e6) + " us";
  if (seconds < 0.9995) return FormatNumber(seconds * 1e3) + " ms";
  if (seconds < 600) return Short(seconds) + " s";
  if (seconds < 7200) return Short(seconds / 60) + " min";
  return seconds < 172800 ? Short(seconds / 3600) + " h" : Short(seconds / 86400) + " days";
}

std::string FormatRate(double bytes_per_second) {
  return FormatNumber(bytes_per_second / 1e9) + " GB/s";
}

std::string FormatNumber(double value) {
  if (value == 0) return "0";
  if (!(std::abs(value) < 1e300)) return fmt::format("{}", value);
  const int magnitude = static_cast<int>(std::floor(std::log10(std::abs(value) * 1.0005)));
  return fmt::format("{:.{}f}", value, std::clamp(2 - magnitude, 0, 9));
}

std::string FormatCount(uint64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

uint64_t SaturatingAdd(uint64_t a, uint64_t b) { return a > kLargest - b ? kLargest : a + b; }

uint64_t SaturatingMultiply(uint64_t a, uint64_t b) {
  return b != 0 && a > kLargest / b ? kLargest : a * b;
}

}  // namespace gpuferry
