#include "client/display/terminal.h"

#include <absl/strings/ascii.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace gpuferry {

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
  std::string wrapped = lead;
  size_t column = indent;
  for (const std::string& word : Split(text, ' ')) {
    if (column > indent) {
      const bool fits = column + 1 + DisplayWidth(word) <= width;
      wrapped += fits ? " " : "\n" + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    wrapped += word;
    column += DisplayWidth(word);
  }
  return wrapped + "\n";
}

size_t DisplayWidth(std::string_view text) {
  size_t width = 0;
  for (size_t code = 0; (code = text.find('\x1b')) != std::string_view::npos;) {
    width += TextWidth(text.substr(0, code));
    text.remove_prefix(std::min(text.find('m', code), text.size() - 1) + 1);
  }
  return width + TextWidth(text);
}

}  // namespace gpuferry
