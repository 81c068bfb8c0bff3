#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/base/status.h"

namespace gpuferry::fleet {

struct CsvRow {
  // Where it starts, from 1.
  size_t line = 0;
  // Unquoted and trimmed, with plain spaces for non-breaking ones.
  std::vector<std::string> cells;

  // Empty beyond the last cell.
  std::string At(size_t column) const { return column < cells.size() ? cells[column] : ""; }
  // Not counting empty cells at the end.
  size_t Width() const;
};

struct CsvRows {
  // Those before the error, if there is one.
  std::vector<CsvRow> rows;
  absl::Status error;
};

// RFC 4180, with any line ending. It leaves out empty rows, and lines that start with "# ".
CsvRows SplitCsv(std::string_view text, char separator);

}  // namespace gpuferry::fleet
