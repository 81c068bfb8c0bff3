// Recovers a program's lines from what terminals, logs, mail and chat have made of them, and takes
// them apart. Their words are separated by single spaces.
#pragma once

#include <optional>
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

bool Contains(std::string_view text, std::string_view part);

std::vector<std::string_view> WordsOf(std::string_view line);

// The text between `before` and the next `after`, or to the end if `after` is empty or missing.
std::optional<std::string_view> Between(std::string_view line, std::string_view before,
                                        std::string_view after = "");

// A name that is kept or repeated, cut to a length that no real one reaches.
std::string Clipped(std::string_view name);

// Digits and nothing else.
std::optional<uint64_t> ParseDigits(std::string_view word);
// A GPU's number, with room above it for renumbering.
std::optional<uint32_t> ParseIndex(std::string_view word);

// A figure as these programs print it. A decimal comma is refused, not guessed at.
absl::StatusOr<double> ParseFigure(std::string_view word);

}  // namespace gpuferry::import
