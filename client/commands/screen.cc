#include "client/commands/screen.h"

#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "client/commands/context.h"
#include "lib/base/text.h"

namespace gpuferry {

namespace {

winsize SizeOfScreen() {
  winsize size{};
  const bool known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0;
  return known ? size : winsize{.ws_row = 24, .ws_col = 80};
}

// A job in the background would be stopped for touching it.
bool HasKeyboard() { return tcgetpgrp(STDIN_FILENO) == getpgrp(); }

}  // namespace

Screen::Screen() {
  if (termios settings{}; tcgetattr(STDIN_FILENO, &settings) == 0 && HasKeyboard())
    settings_before_ = settings;
  // What was on the screen goes into the scrollback.
  Print(std::string(SizeOfScreen().ws_row - 1, '\n'));
}

Screen::~Screen() {
  if (settings_before_ && HasKeyboard()) tcsetattr(STDIN_FILENO, TCSANOW, &*settings_before_);
  Print("\n");
}

void Screen::Draw(const std::string& text) {
  constexpr std::string_view kHome = "\x1b[H";
  constexpr std::string_view kClearLine = "\x1b[2K";
  constexpr std::string_view kClearRest = "\x1b[J";
  const winsize size = SizeOfScreen();
  std::vector<std::string> lines = absl::StrSplit(absl::StripSuffix(text, "\n"), '\n');
  // A line that is cut off would show wrong figures.
  if (std::ranges::any_of(
          lines, [&](const auto& line) { return output::DisplayWidth(line) > size.ws_col; }))
    lines = {"Widen the terminal."};
  // The cursor rests on a line of its own, which says so if lines are left out.
  const size_t hidden = lines.size() - std::min<size_t>(lines.size(), size.ws_row - 1);
  lines.resize(lines.size() - hidden);
  std::string picture(kHome);
  for (const std::string& line : lines) picture += fmt::format("{}{}\n", kClearLine, line);
  if (hidden > 0) picture += fmt::format("And {}.", Counted(hidden, "more line"));
  picture += kClearRest;
  if (picture != shown_) Print(picture);
  shown_ = std::move(picture);
}

std::optional<char> Screen::ReadKey(int milliseconds) {
  pollfd keyboard{.fd = -1, .events = POLLIN};
  // Each time, since the shell resets the terminal after Ctrl-Z.
  if (settings_before_ && HasKeyboard()) {
    termios single_keys = *settings_before_;
    single_keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    if (tcsetattr(STDIN_FILENO, TCSANOW, &single_keys) == 0) keyboard.fd = STDIN_FILENO;
  }
  char key = 0;
  if (poll(&keyboard, 1, milliseconds) <= 0 || read(STDIN_FILENO, &key, 1) != 1)
    return std::nullopt;
  return key;
}

}  // namespace gpuferry
