// Quantities as people type and read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/status.h"

namespace gpuferry {

inline constexpr uint64_t kKiB = uint64_t{1} << 10;
inline constexpr uint64_t kMiB = uint64_t{1} << 20;
inline constexpr uint64_t kGiB = uint64_t{1} << 30;

// "64MiB", "64 mib" and "64M" are powers of 1024; "64MB" and "1.5gb" are powers of 1000.
absl::StatusOr<uint64_t> ParseBytes(std::string_view text);

// "800000", "800k" and "3.2e7" are powers of 1000; "32Mi" and "2^25" are powers of two.
absl::StatusOr<uint64_t> ParseCount(std::string_view text);

// A comma-separated list of values and ranges. "A..B" doubles and ends at B, "A..B:N" is N evenly
// spaced values, and "A..B+S" goes in steps of S.
absl::StatusOr<std::vector<uint64_t>> ParseByteList(std::string_view text);
absl::StatusOr<std::vector<uint64_t>> ParseCountList(std::string_view text);

// "8ms", "1.5 s", "5m", "1h30m" or "7d", in seconds. A bare number is refused, except 0.
absl::StatusOr<double> ParseSeconds(std::string_view text);

// "20GB/s", or the same without "/s", in bytes a second. The unit is required.
absl::StatusOr<double> ParseRate(std::string_view text);

// A finite number that is not negative. "5%" is 0.05.
absl::StatusOr<double> ParseNumber(std::string_view text);

// A share below 1: "5%" or "0.05".
absl::StatusOr<double> ParseShare(std::string_view text);

// "true", "yes", "on" or "1", and their opposites.
absl::StatusOr<bool> ParseSwitch(std::string_view text);

// "64 MiB", or "5 kB" for a size that is round in decimal units.
std::string FormatBytes(uint64_t bytes);
// Three significant digits: "7.81 us", "1.40 ms".
std::string FormatSeconds(double seconds);
// Always in GB/s (10^9).
std::string FormatRate(double bytes_per_second);
// Three significant digits, never with an exponent.
std::string FormatNumber(double value);
// "32,000,000".
std::string FormatCount(uint64_t count);

// Saturating arithmetic for sizes: an overflow gives the largest value, which every limit refuses.
uint64_t SaturatingAdd(uint64_t a, uint64_t b);
uint64_t SaturatingMultiply(uint64_t a, uint64_t b);

}  // namespace gpuferry
