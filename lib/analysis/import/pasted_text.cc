#include "lib/analysis/import/pasted_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <charconv>
#include <memory>

#include "lib/analysis/import/import.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry::import {
namespace {

constexpr size_t kNone = std::string_view::npos;

// An escape sequence never takes a newline with it, so a stray one cannot hide the next line.
std::string WithoutEscapes(std::string_view text) {
  enum class In { kText, kEscape, kWindowTitle } state = In::kText;
  std::string plain;
  for (const char c : text) {
    if (c == '\x1b') {
      state = In::kEscape;
    } else if (state == In::kText || c == '\n' || c == '\r') {
      state = In::kText;
      plain += c;
    } else if (state == In::kEscape && c == ']') {
      state = In::kWindowTitle;
    } else if (state == In::kEscape ? absl::ascii_isalpha(c) || c == '\\' : c == '\a') {
      state = In::kText;
    }
  }
  return plain;
}

// What mail, chat and log tools put before a line: quote marks, and times in brackets or in ISO
// form.
bool IsPrefix(std::string_view word) {
  const bool timestamp = word.size() >= 8 &&
                         word.find_first_not_of("0123456789:.-+TZ[]") == kNone &&
                         std::ranges::count(word, ':') >= 2;
  const bool date = word.size() >= 10 && word.find_first_not_of("0123456789-[") == kNone &&
                    std::ranges::count(word, '-') == 2;
  return timestamp || date || word.find_first_not_of(">|#`") == kNone;
}

// The brace that opens the next of nvbandwidth's documents.
size_t FindJson(std::string_view text, size_t from) {
  for (size_t brace = text.find('{', from); brace != kNone; brace = text.find('{', brace + 1)) {
    const size_t key = std::min(text.find_first_not_of(" \n", brace + 1), text.size());
    if (text.substr(key).starts_with("\"nvbandwidth\"")) return brace;
  }
  return kNone;
}

// The document that `text` starts with. `values` counts over all documents.
absl::StatusOr<std::string_view> LeadingJson(std::string_view text, uint64_t& values) {
  uint64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (in_string && c == '\\') ++i;
    if (in_string) continue;
    const bool opens = c == '{' || c == '[';
    if (opens && ++depth > kMostImportJsonDepth)
      return OverImportLimit(kMostImportJsonDepth, "levels of JSON");
    if ((opens || c == ',') && ++values > kMostImportJsonValues)
      return OverImportLimit(kMostImportJsonValues, "JSON values");
    if ((c == '}' || c == ']') && --depth == 0) return text.substr(0, i + 1);
  }
  return BadInput("the JSON that starts here is cut short");
}

}  // namespace

absl::StatusOr<std::string> PlainText(std::string_view pasted) {
  if (pasted.size() > kMostImportBytes) return OverImportLimit(kMostImportBytes / kMiB, "MiB");
  const std::string spaced = absl::StrReplaceAll(
      CleanUtf8(WithoutEscapes(DecodeText(pasted))),
      {{"\r\n", "\n"}, {"\r", "\n"}, {"\t", " "}, {"\f", " "}, {"\v", " "}, {"\u00A0", " "}});
  const std::string_view text = spaced;
  std::string plain;
  uint64_t words = 0;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    const auto* stop =
        std::ranges::find_if(text.substr(start), [](char c) { return c == ' ' || c == '\n'; });
    end = stop - text.begin();
    const std::string_view word = text.substr(start, end - start);
    const bool first = plain.empty() || plain.back() == '\n';
    if (!word.empty() && !(first && IsPrefix(word))) {
      if (++words > kMostImportWords) return OverImportLimit(kMostImportWords, "words");
      if (!first) plain += ' ';
      plain += word;
    }
    if (end < text.size() && text[end] == '\n') plain += '\n';
  }
  return plain;
}

absl::StatusOr<std::vector<Line>> LinesOf(std::string_view plain) {
  std::vector<Line> lines;
  uint64_t json_values = 0;
  size_t number = 1;
  size_t json = FindJson(plain, 0);
  for (size_t at = 0; at < plain.size();) {
    if (at == json) {
      const absl::StatusOr<std::string_view> document = LeadingJson(plain.substr(at), json_values);
      RETURN_IF_ERROR(AtLine(number, document.status()));
      lines.push_back({.text = *document, .number = number, .is_json = true});
      number += std::ranges::count(*document, '\n');
      at += document->size();
      json = FindJson(plain, at);
    } else if (plain[at] == '\n' || plain[at] == ' ') {
      number += plain[at++] == '\n' ? 1 : 0;
    } else {
      const std::string_view rest = plain.substr(at, json - at);
      const std::string_view text = rest.substr(0, rest.find('\n'));
      at += text.size();
      lines.push_back({.text = text, .number = number, .unterminated = at == plain.size()});
    }
  }
  return lines;
}

absl::Status AtLine(size_t number, const absl::Status& status) {
  return status.ok() ? status : WithContext(fmt::format("line {}", number), status);
}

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
