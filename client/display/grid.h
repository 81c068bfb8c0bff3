#pragma once

#include <string>
#include <vector>

#include "client/display/terminal.h"

namespace gpuferry {

struct Cell {
  // NOLINTBEGIN(google-explicit-constructor): rows are written as lists of text.
  Cell(std::string value = "", Colour paint = Colour::kPlain)
      : text(std::move(value)), colour(paint) {}
  Cell(const char* value) : text(value) {}
  // NOLINTEND(google-explicit-constructor)

  std::string text;
  Colour colour = Colour::kPlain;
};

// A table of plain text, for the terminal or for a report. Whoever shows it makes the text safe.
struct Grid {
  std::string title;
  std::vector<std::string> headings;
  std::vector<std::vector<Cell>> rows;

  // Whether every cell of the column starts as a number does.
  bool IsNumeric(size_t column) const;
};

// Leaves out empty columns. If it is too wide, the columns after the first continue below.
std::string RenderGrid(const Grid& grid, const Terminal& terminal);

// A grid whose rows and columns appear as cells are put into them.
class Pivot {
 public:
  Pivot(std::string title, std::string corner) : grid_{std::move(title), {std::move(corner)}, {}} {}

  // Rows are told apart by `key`, where their names could be alike.
  void Put(const std::string& row, const std::string& column, Cell cell,
           const std::string& key = "");
  // Gives a column its place before any cell does. Returns that place.
  size_t Reserve(const std::string& column);
  const Grid& grid() const { return grid_; }

 private:
  Grid grid_;
  std::vector<std::string> keys_;
};

}  // namespace gpuferry
