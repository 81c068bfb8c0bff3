#include "lib/base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <iconv.h>
#include <utf8proc.h>

namespace gpuferry {
namespace {

constexpr std::string_view kReplacement = "\uFFFD";

// Calls `visit` with each code point and its bytes. An invalid byte counts as U+FFFD.
template <typename Visitor>
void ForEachCodePoint(std::string_view text, Visitor visit) {
  while (!text.empty()) {
    int32_t point = 0;
    const auto size =
        utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &point);
    size > 0 ? visit(point, text.substr(0, size)) : visit(0xFFFD, kReplacement);
    text.remove_prefix(size > 0 ? size : 1);
  }
}

// Unicode's Bidi_Control, and its line and paragraph separators.
bool MovesOtherText(int32_t point) {
  return point == 0x061C || point == 0x200E || point == 0x200F ||
         (point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
}

std::string EscapeControls(std::string_view text, std::string_view kept) {
  std::string escaped;
  ForEachCodePoint(text, [&](int32_t point, std::string_view bytes) {
    if (utf8proc_category(point) == UTF8PROC_CATEGORY_CC &&
        kept.find(bytes) == std::string_view::npos) {
      escaped += fmt::format("\\x{:02x}", point);
    } else if (MovesOtherText(point)) {
      escaped += fmt::format("\\u{:04x}", point);
    } else {
      escaped += bytes;
    }
  });
  return escaped;
}

// iconv reads the byte-order mark, and leaves out an odd last byte, such as an appended newline.
std::string FromUtf16(std::string bytes) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) return bytes;
  std::string text(bytes.size() / 2 * 3, '\0');
  char* from = bytes.data();
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  // It stops at an unpaired surrogate, and the text after that must not be lost.
  while (iconv(converter, &from, &unread, &to, &room) == static_cast<size_t>(-1) && unread >= 2) {
    to += kReplacement.copy(to, room);
    room -= kReplacement.size();
    from += 2;
    unread -= 2;
  }
  iconv_close(converter);
  text.resize(text.size() - room);
  return text;
}

// Debian's Abseil has a string_view type of its own.
absl::string_view ForAbseil(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace

std::string DecodeText(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return FromUtf16(std::string(bytes));
  return std::string(bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0));
}

std::string CleanUtf8(std::string_view text) {
  std::string clean;
  ForEachCodePoint(text, [&](int32_t /*point*/, std::string_view bytes) { clean += bytes; });
  return clean;
}

std::string Printable(std::string_view text) { return EscapeControls(text, ""); }

std::string PrintableLines(std::string_view text) { return EscapeControls(text, "\n\t"); }

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 200;
  return fmt::format("'{}{}'", Printable(text.substr(0, kLongest)),
                     text.size() > kLongest ? "..." : "");
}

size_t TextWidth(std::string_view text) {
  size_t width = 0;
  ForEachCodePoint(
      text, [&](int32_t point, std::string_view /*bytes*/) { width += utf8proc_charwidth(point); });
  return width;
}

std::string Trim(std::string_view text) {
  return std::string(absl::StripAsciiWhitespace(ForAbseil(text)));
}

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> parts = absl::StrSplit(ForAbseil(text), separator);
  for (std::string& part : parts) absl::StripAsciiWhitespace(&part);
  return parts;
}

std::string ListInWords(const std::vector<std::string>& parts, std::string_view last) {
  if (parts.size() < 2) return absl::StrJoin(parts, "");
  return fmt::format("{} {} {}", absl::StrJoin(parts.begin(), parts.end() - 1, ", "), last,
                     parts.back());
}

std::string SomeInWords(std::vector<std::string> names, size_t most) {
  if (const size_t count = names.size(); count - 1 > most && count > 0) {
    names.resize(most);
    names.push_back(fmt::format("{} more", count - most));
  }
  return ListInWords(names);
}

std::string Counted(unsigned long long count, std::string_view noun) {
  if (count == 1) return fmt::format("1 {}", noun);
  return fmt::format("{} {}{}", count, noun, noun.ends_with('s') ? "es" : "s");
}

}  // namespace gpuferry
