#include "lib/output/text/terminal.h"

#include <absl/strings/ascii.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry::output {
namespace {

// In bytes. A colour code counts as a character.
size_t FirstCharacterSize(std::string_view text) {
  if (text[0] == '\x1b') return std::min(text.find('m'), text.size() - 1) + 1;
  size_t size = 1;
  while (size < text.size() && (text[size] & 0xC0) == 0x80) ++size;
  return size;
}

}  // namespace

Terminal Terminal::Of(int fd) {
  Terminal terminal;
  terminal.interactive = isatty(fd) != 0 && EnvironmentValue("TERM") != "dumb";
  terminal.colour = terminal.interactive && !EnvironmentValue("NO_COLOR");
  const std::string locale = absl::AsciiStrToLower(EnvironmentValue("LC_ALL").value_or(
      EnvironmentValue("LC_CTYPE").value_or(EnvironmentValue("LANG").value_or(""))));
  terminal.unicode =
      locale.find("utf-8") != std::string::npos || locale.find("utf8") != std::string::npos;
  if (winsize size{}; ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    terminal.width = size.ws_col;
  terminal.width = std::clamp<size_t>(
      ParseCount(EnvironmentValue("COLUMNS").value_or("")).value_or(terminal.width), 40, 140);
  return terminal;
}

std::string Terminal::Paint(Colour paint, std::string_view text) const {
  constexpr std::array kCodes = {0, 1, 2, 31, 32, 33, 34, 35, 36};
  if (!colour || paint == Colour::kPlain) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<size_t>(paint)), text);
}

std::string Terminal::Wrap(const std::string& lead, const std::string& text) const {
  const size_t indent = DisplayWidth(lead);
  std::string wrapped;
  for (const std::string& line : WrapWords(text, width - std::min(indent, width / 2)))
    wrapped.append(wrapped.empty() ? lead : std::string(indent, ' ')).append(line).append("\n");
  return wrapped;
}

std::vector<std::string> WrapWords(const std::string& text, size_t width) {
  std::vector<std::string> lines(1);
  size_t column = 0;
  const auto append = [&](std::string_view piece, size_t gap) {
    const size_t columns = DisplayWidth(piece);
    if (column > 0 && column + gap + columns > width) {
      lines.emplace_back();
      column = 0;
    }
    if (column == 0) gap = 0;
    lines.back().append(gap, ' ').append(piece);
    column += gap + columns;
  };
  for (const std::string& word : Split(text, ' ')) {
    if (DisplayWidth(word) <= width) {
      append(word, 1);
      continue;
    }
    for (size_t at = 0, size = 0; at < word.size(); at += size) {
      size = FirstCharacterSize(std::string_view(word).substr(at));
      append(std::string_view(word).substr(at, size), at == 0 ? 1 : 0);
    }
  }
  return lines;
}

size_t DisplayWidth(std::string_view text) {
  size_t width = 0;
  for (size_t code = 0; (code = text.find('\x1b')) != std::string_view::npos;) {
    width += TextWidth(text.substr(0, code));
    text.remove_prefix(std::min(text.find('m', code), text.size() - 1) + 1);
  }
  return width + TextWidth(text);
}

}  // namespace gpuferry::output
