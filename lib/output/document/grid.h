#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lib/model/alike.h"

namespace gpuferry::output {

enum class Colour { kPlain, kBold, kDim, kRed, kGreen, kYellow, kBlue, kMagenta, kCyan };

struct Cell {
  // NOLINTBEGIN(google-explicit-constructor): rows are written as lists of text.
  Cell(std::string value = "", Colour paint = Colour::kPlain)
      : text(std::move(value)), colour(paint) {}
  Cell(const char* value) : text(value) {}
  // NOLINTEND(google-explicit-constructor)
  Cell(std::string value, Magnitude shown) : text(std::move(value)), figure(shown) {}

  std::string text;
  Colour colour = Colour::kPlain;
  // What the text shows, if GPUs that are alike in it may share the cell.
  std::optional<Magnitude> figure;
};

enum class Align { kLeft, kRight };

struct Column {
  std::string heading;
  Align align = Align::kLeft;
};

// A table of plain text, for the terminal or for a report. The code that shows it escapes the text.
struct Grid {
  std::string title;
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
};

// A grid whose rows and columns appear as cells are put into them. The cells are right-aligned.
class Pivot {
 public:
  // The name of a row or a column. `key` tells apart those whose text is the same.
  struct Label {
    std::string text;
    std::string key;

    auto operator<=>(const Label&) const = default;
  };

  // `first` is the column of the rows' names.
  Pivot(std::string title, Column first) : grid_{std::move(title), {std::move(first)}, {}} {}

  void Put(const Label& row, const Label& column, Cell cell);
  // Adds to what the cell holds, after a semicolon.
  void Append(const Label& row, const Label& column, const std::string& text);
  // Adds a column before any cell does, to fix its position. Returns that position.
  size_t Reserve(const Label& column);
  const Grid& grid() const { return grid_; }

 private:
  Cell& CellAt(const Label& row, const Label& column);

  Grid grid_;
  // Their positions in the grid.
  std::map<Label, size_t> rows_;
  std::map<Label, size_t> columns_;
};

}  // namespace gpuferry::output
