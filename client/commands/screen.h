#pragma once

#include <termios.h>

#include <optional>
#include <string>

namespace gpuferry {

// The terminal on standard output, for a command that redraws it. The last picture stays there.
class Screen {
 public:
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  // Replaces what is shown with as many of the lines as fit.
  void Draw(const std::string& text);
  // Waits that long for a key.
  std::optional<char> ReadKey(int milliseconds);

 private:
  // Set if keys are being read.
  std::optional<termios> settings_before_;
  std::string shown_;
};

}  // namespace gpuferry
