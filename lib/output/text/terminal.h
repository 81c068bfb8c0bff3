#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/output/document/grid.h"

namespace gpuferry::output {

// What an output stream can show.
struct Terminal {
  bool interactive = false;
  bool colour = false;
  bool unicode = false;
  size_t width = 100;

  // From the descriptor, NO_COLOR, TERM, COLUMNS and the locale.
  static Terminal Of(int fd);

  std::string Paint(Colour paint, std::string_view text) const;
  std::string_view Pick(std::string_view in_unicode, std::string_view in_ascii) const {
    return unicode ? in_unicode : in_ascii;
  }

  // Breaks text at spaces to fit. The first line starts with `lead`, and the others under its end.
  std::string Wrap(const std::string& lead, const std::string& text) const;
};

// Breaks text at spaces into lines of at most `width` columns, and within a word that is longer.
std::vector<std::string> WrapWords(const std::string& text, size_t width);

// The columns that text takes, not counting colour codes.
size_t DisplayWidth(std::string_view text);

}  // namespace gpuferry::output
