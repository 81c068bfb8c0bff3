#include "lib/analysis/fleet/csv_rows.h"

#include <absl/strings/str_replace.h>

#include <algorithm>

#include "lib/base/text.h"

namespace gpuferry::fleet {
namespace {

class Reader {
 public:
  Reader(std::string_view text, char separator)
      : text_(absl::StrReplaceAll(std::string(text), {{"\r\n", "\n"},
                                                      {"\r", "\n"},
                                                      {"\u00A0", " "},
                                                      {"\u2009", " "},
                                                      {"\u202F", " "},
                                                      {"\u200B", ""},
                                                      {"\uFEFF", ""}})),
        rest_(text_),
        separator_(separator) {}

  bool done() const { return rest_.empty(); }

  absl::StatusOr<CsvRow> ReadRow() {
    CsvRow row{.line = line_};
    if (rest_.starts_with("# ")) TakeUntil("\n");
    do {
      ASSIGN_OR_RETURN(const std::string cell, ReadCell());
      row.cells.push_back(Trim(cell));
    } while (Skip(separator_));
    Skip('\n');
    ++line_;
    return row;
  }

 private:
  bool Skip(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string TakeUntil(std::string_view stops) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(taken.size());
    return std::string(taken);
  }

  absl::StatusOr<std::string> ReadCell() {
    const std::string ends = {separator_, '\n'};
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    if (!Skip('"')) return TakeUntil(ends);
    std::string cell;
    for (;; cell += '"') {
      cell += TakeUntil("\"");
      if (!Skip('"')) return BadInput("line {}: a quote is never closed", line_);
      if (!Skip('"')) break;
    }
    if (!Trim(TakeUntil(ends)).empty())
      return BadInput("line {}: a quote is not closed at the end of its cell", line_);
    line_ += std::ranges::count(cell, '\n');
    return cell;
  }

  const std::string text_;
  std::string_view rest_;
  const char separator_;
  size_t line_ = 1;
};

}  // namespace

size_t CsvRow::Width() const {
  size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

CsvRows SplitCsv(std::string_view text, char separator) {
  CsvRows table;
  for (Reader reader(text, separator); !reader.done() && table.error.ok();) {
    absl::StatusOr<CsvRow> row = reader.ReadRow();
    table.error = row.status();
    if (row.ok() && row->Width() > 0) table.rows.push_back(*std::move(row));
  }
  return table;
}

}  // namespace gpuferry::fleet
