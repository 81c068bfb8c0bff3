#include "lib/output/document/grid.h"

#include <algorithm>

namespace gpuferry::output {

size_t Pivot::Reserve(const Label& column) {
  const auto [place, added] = columns_.try_emplace(column, grid_.columns.size());
  if (added) grid_.columns.push_back({column.text, Align::kRight});
  return place->second;
}

void Pivot::Put(const Label& row, const Label& column, Cell cell) {
  CellAt(row, column) = std::move(cell);
}

void Pivot::Append(const Label& row, const Label& column, const std::string& text) {
  std::string& held = CellAt(row, column).text;
  held += (held.empty() ? "" : "; ") + text;
}

Cell& Pivot::CellAt(const Label& row, const Label& column) {
  const size_t x = Reserve(column);
  const auto [place, added] = rows_.try_emplace(row, grid_.rows.size());
  if (added) grid_.rows.push_back({row.text});
  const size_t y = place->second;
  grid_.rows[y].resize(std::max(grid_.rows[y].size(), x + 1));
  return grid_.rows[y][x];
}

}  // namespace gpuferry::output
