#include "client/display/grid.h"

#include <algorithm>
#include <cctype>

#include "common/base/text.h"

namespace gpuferry {
namespace {

constexpr size_t kGap = 2;

const Cell& At(const std::vector<Cell>& row, size_t column) {
  static const Cell empty;
  return column < row.size() ? row[column] : empty;
}

std::string RenderColumns(const Grid& grid, const std::vector<size_t>& columns,
                          const std::vector<size_t>& widths, const Terminal& terminal) {
  std::vector<bool> numeric(widths.size());
  for (const size_t column : columns) numeric[column] = grid.IsNumeric(column);
  const auto line = [&](const std::vector<Cell>& row) {
    std::string text;
    for (const size_t column : columns) {
      const std::string shown = Printable(At(row, column).text);
      const std::string padding(widths[column] - DisplayWidth(shown), ' ');
      const std::string painted =
          shown.empty() ? "" : terminal.Paint(At(row, column).colour, shown);
      text.append(kGap, ' ').append(numeric[column] ? padding + painted : painted + padding);
    }
    return text.erase(text.find_last_not_of(' ') + 1) + "\n";
  };
  std::vector<Cell> headings;
  headings.reserve(grid.headings.size());
  for (const std::string& heading : grid.headings) headings.emplace_back(heading, Colour::kDim);
  std::string text = std::ranges::all_of(grid.headings, &std::string::empty) ? "" : line(headings);
  for (const std::vector<Cell>& row : grid.rows) text += line(row);
  return text;
}

}  // namespace

bool Grid::IsNumeric(size_t column) const {
  if (headings[column] == "GPUs" || headings[column] == "host" || headings[column] == "group")
    return false;
  return std::ranges::all_of(rows, [&](const std::vector<Cell>& row) {
    const std::string& text = At(row, column).text;
    return text.empty() ||
           (text.size() < 24 && (std::isdigit(static_cast<unsigned char>(text[0])) != 0 ||
                                 text[0] == '-' || text[0] == '+'));
  });
}

std::string RenderGrid(const Grid& grid, const Terminal& terminal) {
  std::string text =
      grid.title.empty() ? "" : terminal.Paint(Colour::kBold, Printable(grid.title)) + "\n";
  std::vector<size_t> widths(grid.headings.size());
  std::vector<size_t> columns;
  size_t used = 0;
  for (size_t column = 0; column < widths.size(); ++column) {
    for (const std::vector<Cell>& row : grid.rows)
      widths[column] = std::max(widths[column], DisplayWidth(Printable(At(row, column).text)));
    if (widths[column] == 0) continue;
    widths[column] = std::max(widths[column], DisplayWidth(Printable(grid.headings[column])));
    // A pipe has no width to fit, and whatever reads it wants whole rows.
    if (terminal.interactive && columns.size() > 2 &&
        used + kGap + widths[column] > terminal.width) {
      text += RenderColumns(grid, columns, widths, terminal) + "\n";
      columns.resize(1);
      used = kGap + widths[columns[0]];
    }
    columns.push_back(column);
    used += kGap + widths[column];
  }
  return text + RenderColumns(grid, columns, widths, terminal);
}

size_t Pivot::Reserve(const std::string& column) {
  const size_t x =
      std::find(grid_.headings.begin() + 1, grid_.headings.end(), column) - grid_.headings.begin();
  if (x == grid_.headings.size()) grid_.headings.push_back(column);
  return x;
}

void Pivot::Put(const std::string& row, const std::string& column, Cell cell,
                const std::string& key) {
  const size_t x = Reserve(column);
  const size_t y = std::ranges::find(keys_, row + key) - keys_.begin();
  if (y == keys_.size()) {
    keys_.push_back(row + key);
    grid_.rows.push_back({row});
  }
  grid_.rows[y].resize(std::max(grid_.rows[y].size(), x + 1));
  grid_.rows[y][x] = std::move(cell);
}

}  // namespace gpuferry
