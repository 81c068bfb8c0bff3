#include "lib/base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

namespace gpuferry {
namespace {

std::string ToUtf8(const icu::UnicodeString& text) {
  std::string utf8;
  return text.toUTF8String(utf8);
}

// Calls `visit` with each code point and its bytes. An invalid sequence counts as U+FFFD.
template <typename Visitor>
void ForEachCodePoint(std::string_view text, Visitor visit) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  for (size_t end = 0; end < text.size();) {
    const size_t start = end;
    UChar32 point = 0;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): inside ICU's macro.
    U8_NEXT_OR_FFFD(bytes, end, text.size(), point);
    visit(point, point == 0xFFFD ? "\uFFFD" : text.substr(start, end - start));
  }
}

std::string EscapeControls(std::string_view text, std::string_view kept) {
  std::string escaped;
  ForEachCodePoint(text, [&](UChar32 point, std::string_view bytes) {
    if (u_charType(point) == U_CONTROL_CHAR && kept.find(bytes) == std::string_view::npos) {
      escaped += fmt::format("\\x{:02x}", point);
    } else if (point > 0x7F && (u_hasBinaryProperty(point, UCHAR_BIDI_CONTROL) != 0 ||
                                (U_GET_GC_MASK(point) & (U_GC_ZL_MASK | U_GC_ZP_MASK)) != 0)) {
      escaped += fmt::format("\\u{:04x}", point);
    } else {
      escaped += bytes;
    }
  });
  return escaped;
}

// Debian's Abseil has a string_view type of its own.
absl::string_view ForAbseil(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace

std::string DecodeText(std::string_view bytes) {
  int32_t mark = 0;
  UErrorCode error = U_ZERO_ERROR;
  // Given a fourth byte, ICU would take a base64 token that starts with "+/v8" for UTF-7.
  const char* encoding = ucnv_detectUnicodeSignature(
      bytes.data(), bytes.size() < 3 ? static_cast<int32_t>(bytes.size()) : 3, &mark, &error);
  bytes.remove_prefix(mark);
  if (mark != sizeof(UChar)) return std::string(bytes);
  // An odd last byte is a newline that some tool appended.
  return ToUtf8({bytes.data(), static_cast<int32_t>(bytes.size() / 2 * 2), encoding});
}

std::string CleanUtf8(std::string_view text) { return ToUtf8(icu::UnicodeString::fromUTF8(text)); }

std::string Printable(std::string_view text) { return EscapeControls(text, ""); }

std::string PrintableLines(std::string_view text) { return EscapeControls(text, "\n\t"); }

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 200;
  return fmt::format("'{}{}'", Printable(text.substr(0, kLongest)),
                     text.size() > kLongest ? "..." : "");
}

size_t TextWidth(std::string_view text) {
  size_t width = 0;
  ForEachCodePoint(text, [&](UChar32 point, std::string_view /*bytes*/) {
    if ((U_GET_GC_MASK(point) & (U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK)) != 0) return;
    const int32_t kind = u_getIntPropertyValue(point, UCHAR_EAST_ASIAN_WIDTH);
    width += kind == U_EA_WIDE || kind == U_EA_FULLWIDTH ? 2 : 1;
  });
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

std::string Counted(unsigned long long count, std::string_view noun) {
  if (count == 1) return fmt::format("1 {}", noun);
  return fmt::format("{} {}{}", count, noun, noun.ends_with('s') ? "es" : "s");
}

}  // namespace gpuferry
