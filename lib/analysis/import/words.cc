#include <charconv>
#include <memory>

#include "lib/analysis/import/pasted_text.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry::import {

bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::vector<std::string_view> WordsOf(std::string_view line) {
  std::vector<std::string_view> words;
  for (size_t start = 0; start < line.size(); start += words.back().size() + 1)
    words.push_back(line.substr(start, line.find(' ', start) - start));
  return words;
}

std::optional<std::string_view> Between(std::string_view line, std::string_view before,
                                        std::string_view after) {
  const size_t start = line.find(before);
  if (start == std::string_view::npos) return std::nullopt;
  const std::string_view rest = line.substr(start + before.size());
  return after.empty() ? rest : rest.substr(0, rest.find(after));
}

std::string Clipped(std::string_view name) { return CleanUtf8(Trim(name.substr(0, 128))); }

std::optional<uint64_t> ParseDigits(std::string_view word) {
  uint64_t value = 0;
  const char* end = std::to_address(word.end());
  const auto [stop, error] = std::from_chars(std::to_address(word.begin()), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::optional<uint32_t> ParseIndex(std::string_view word) {
  const std::optional<uint64_t> value = ParseDigits(word);
  if (!value || *value >= 1'000'000) return std::nullopt;
  return static_cast<uint32_t>(*value);
}

absl::StatusOr<double> ParseFigure(std::string_view word) {
  absl::StatusOr<double> figure = ParseNumber(word);
  if (!figure.ok() || word.ends_with('%') || *figure > 1e9 || (*figure > 0 && *figure < 1e-9))
    return BadInput("{} is not a figure such as 45.1", Quoted(word));
  return figure;
}

}  // namespace gpuferry::import
