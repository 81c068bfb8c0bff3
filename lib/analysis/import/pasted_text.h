// Recovers a program's lines from what terminals, logs, mail and chat have made of them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/base/status.h"

namespace gpuferry::import {

struct Line {
  std::string_view text;
  size_t number = 0;
  // The whole of one of nvbandwidth's JSON documents, however many lines it took.
  bool is_json = false;
  // The input ends in this line, with no newline, so the line may have been cut.
  bool unterminated = false;
};

// UTF-8 with the same line numbers, single spaces, and no colours, quote marks or timestamps.
absl::StatusOr<std::string> PlainText(std::string_view pasted);

// The lines of plain text that are not empty. They point into it.
absl::StatusOr<std::vector<Line>> LinesOf(std::string_view plain);

// Puts the line's number before an error's message.
absl::Status AtLine(size_t number, const absl::Status& status);

}  // namespace gpuferry::import
