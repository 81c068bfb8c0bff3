#include "lib/output/experiments/main_tables.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "lib/model/alike.h"
#include "lib/model/gpu_list.h"
#include "lib/output/experiments/view.h"

namespace gpuferry::output {
namespace {

using Row = std::vector<Cell>;

bool ShowsFailure(const Row& row) {
  return std::ranges::count(row, Colour::kRed, &Cell::colour) > 0;
}

// A row's figures have to be alike, and all else after its name equal.
void AddCells(const Row& row, GpuItem& item) {
  for (const Cell& cell : std::span(row).subspan(1)) {
    item.key += fmt::format("\n{}{}", static_cast<int>(cell.colour), cell.figure ? "#" : cell.text);
    if (cell.figure) item.figures.push_back(*cell.figure);
  }
}

GpuItem ItemOf(const RunTable& table) {
  GpuItem item{.gpu = table.gpu.value_or(0), .key = table.grid.title};
  for (const Column& column : table.grid.columns) item.key += "\n" + column.heading;
  for (const Row& row : table.grid.rows) {
    item.key += "\n\n" + row[0].text;
    AddCells(row, item);
  }
  return item;
}

// "7.40-7.42 us", with a unit or a prefix that the two share given once.
std::string RangeOf(std::string low, const std::string& high) {
  constexpr std::string_view kDigits = "0123456789";
  if (low == high) return low;
  const size_t unit = low.find_last_of(kDigits) + 1;
  if (low.substr(unit) == high.substr(high.find_last_of(kDigits) + 1)) low.resize(unit);
  return low + "-" + high.substr(std::min(high.find_first_of(kDigits), high.size()));
}

// One row for a group, from each member's.
template <typename RowOfMember>
Row MergedRow(const AlikeGroup& group, const RowOfMember& row_of) {
  Row merged = row_of(group.members.front());
  for (size_t i = 1; i < merged.size(); ++i) {
    if (!merged[i].figure) continue;
    const auto [low, high] = std::ranges::minmax(
        group.members, {}, [&](size_t member) { return row_of(member)[i].figure->value; });
    merged[i].text = RangeOf(row_of(low)[i].text, row_of(high)[i].text);
  }
  return merged;
}

}  // namespace

MainTables MainTablesOf(const v1::Run& run) {
  std::vector<RunTable> all = AllTablesOf(run);
  // Each GPU's version of a table follows the first one's, so that an odd GPU stands out.
  std::map<std::string, size_t> order;
  for (const RunTable& table : all) order.try_emplace(table.grid.title, order.size());
  std::ranges::stable_sort(all, {}, [&](const RunTable& table) { return order[table.grid.title]; });
  std::vector<GpuItem> items;
  std::ranges::transform(all, std::back_inserter(items), ItemOf);
  MainTables main;
  for (const AlikeGroup& group : GroupAlike(items)) {
    RunTable table = all[group.members.front()];
    if (table.role == Role::kDetail && std::ranges::none_of(table.grid.rows, ShowsFailure)) {
      ++main.hidden;
      continue;
    }
    for (size_t i = 0; i < table.grid.rows.size(); ++i) {
      table.grid.rows[i] =
          MergedRow(group, [&](size_t member) -> const Row& { return all[member].grid.rows[i]; });
    }
    if (table.gpu) table.grid.title = WithGpus(table.grid.title, group.gpus);
    const size_t rows = table.grid.rows.size();
    if (table.grid.columns[0].heading == "GPU") table.grid = MergeGpuRows(table.grid);
    main.merged = main.merged || group.gpus.size() > 1 || table.grid.rows.size() < rows;
    main.tables.push_back(std::move(table));
  }
  if (!main.tables.empty()) {
    std::stable_partition(main.tables.begin() + 1, main.tables.end(),
                          [](const RunTable& table) { return table.role == Role::kBeside; });
  }
  return main;
}

Grid MergeGpuRows(const Grid& grid) {
  std::vector<GpuItem> items;
  for (const Row& row : grid.rows) {
    GpuItem& item = items.emplace_back();
    if (!absl::SimpleAtoi(row[0].text, &item.gpu)) return grid;
    AddCells(row, item);
  }
  Grid merged{grid.title, grid.columns};
  for (const AlikeGroup& group : GroupAlike(items)) {
    merged.rows.push_back(
        MergedRow(group, [&](size_t member) -> const Row& { return grid.rows[member]; }));
    merged.rows.back()[0].text = GpuRanges(group.gpus);
  }
  return merged;
}

Grid Thinned(const Grid& grid, size_t most) {
  const size_t rows = grid.rows.size();
  if (rows <= most) return grid;
  Grid thinned{grid.title, grid.columns};
  for (size_t i = 0, kept = 0; i < rows; ++i) {
    const bool due = i * (most - 1) >= kept * (rows - 1);
    if (due) ++kept;
    if (due || ShowsFailure(grid.rows[i])) thinned.rows.push_back(grid.rows[i]);
  }
  return thinned;
}

}  // namespace gpuferry::output
