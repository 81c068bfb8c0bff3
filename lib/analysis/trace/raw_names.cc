#include "lib/analysis/trace/raw_names.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <string_view>

namespace gpuferry::trace {
namespace {

constexpr size_t kNone = std::string_view::npos;

std::string_view AfterSpaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

// Whether the string that `text` is inside ends properly, before the next key or the event's end.
// No name has a control character, so "\t" or "\n" after a drive's letter is part of a path.
bool IsWellFormed(std::string_view text) {
  const std::string_view escapes = text.size() > 2 && text[1] == ':' ? R"("\/)" : R"("\/bfnrt)";
  // Searching is much quicker than the loop.
  const size_t quote = text.find('"');
  for (size_t i = std::min(quote, text.substr(0, quote).find('\\'));
       i != kNone && i + 1 < text.size(); ++i) {
    if (text[i] == '"') {
      const std::string_view rest = AfterSpaces(text.substr(i + 1));
      return rest.starts_with('}') ||
             (rest.starts_with(',') && AfterSpaces(rest.substr(1)).starts_with('"'));
    }
    if (text[i] != '\\') continue;
    ++i;
    const bool unicode =
        text[i] == 'u' && std::ranges::all_of(text.substr(i + 1, 4), absl::ascii_isxdigit);
    if (!unicode && escapes.find(text[i]) == kNone) return false;
  }
  return true;
}

}  // namespace

void MendRawName(std::span<char> text) {
  const std::string_view all(text.data(), text.size());
  const size_t quote = all.find_first_not_of(": ");
  if (quote == kNone || all[quote] != '"' || IsWellFormed(all.substr(quote + 1))) return;
  const std::string_view line = all.substr(0, all.find('\n'));
  const size_t end =
      std::min(line.find(R"(", "pid")", quote + 1), line.find(R"(","pid")", quote + 1));
  if (end == kNone) return;
  const std::span<char> name = text.subspan(quote + 1, end - quote - 1);
  std::ranges::replace(name, '"', '\'');
  std::ranges::replace(name, '\\', '/');
}

}  // namespace gpuferry::trace
