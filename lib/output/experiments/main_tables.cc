#include "lib/output/experiments/main_tables.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>

#include "lib/model/gpu_list.h"
#include "lib/model/repeats.h"
#include "lib/output/experiments/view.h"

namespace gpuferry::output {
namespace {

using Row = std::vector<Cell>;

bool ShowsFailure(const Row& row) {
  return std::ranges::count(row, Colour::kRed, &Cell::colour) > 0;
}

// The row's name has to match exactly, and its other cells nearly.
void AddCells(const Row& row, Statement& statement) {
  for (size_t i = 1; i < row.size(); ++i) statement.texts.push_back(row[i].text);
}

Statement StatementOf(const RunTable& table) {
  Statement statement{.gpu = table.gpu.value_or(0), .key = table.grid.title};
  for (const Column& column : table.grid.columns) statement.key += "\n" + column.heading;
  for (const Row& row : table.grid.rows) {
    statement.key += fmt::format("\n{}\n{}", row[0].text, row.size());
    AddCells(row, statement);
  }
  return statement;
}

}  // namespace

MainTables MainTablesOf(const v1::Run& run) {
  std::vector<RunTable> all = AllTablesOf(run);
  // Each GPU's version of a table follows the first one's, so that an odd GPU stands out.
  std::map<std::string, size_t> order;
  for (const RunTable& table : all) order.try_emplace(table.grid.title, order.size());
  std::ranges::stable_sort(all, {}, [&](const RunTable& table) { return order[table.grid.title]; });
  std::vector<Statement> statements;
  std::ranges::transform(all, std::back_inserter(statements), StatementOf);

  MainTables main;
  for (const Repeat& repeat : MergeRepeats(statements)) {
    RunTable& table = all[repeat.members.front()];
    if (table.role == Role::kDetail && std::ranges::none_of(table.grid.rows, ShowsFailure)) {
      ++main.hidden;
      continue;
    }
    auto text = repeat.texts.begin();
    for (Row& row : table.grid.rows) {
      for (size_t i = 1; i < row.size(); ++i) row[i].text = *text++;
    }
    if (table.gpu) table.grid.title = WithGpus(table.grid.title, repeat.gpus);
    const size_t rows = table.grid.rows.size();
    if (table.grid.columns[0].heading == "GPU") table.grid = MergeGpuRows(table.grid);
    main.merged = main.merged || repeat.gpus.size() > 1 || table.grid.rows.size() < rows;
    main.tables.push_back(std::move(table));
  }
  if (!main.tables.empty()) {
    std::stable_partition(main.tables.begin() + 1, main.tables.end(),
                          [](const RunTable& table) { return table.role == Role::kBeside; });
  }
  return main;
}

Grid MergeGpuRows(const Grid& grid) {
  std::vector<Statement> statements;
  for (const Row& row : grid.rows) {
    Statement& statement = statements.emplace_back();
    if (!absl::SimpleAtoi(row[0].text, &statement.gpu)) return grid;
    AddCells(row, statement);
  }
  Grid merged{grid.title, grid.columns};
  for (const Repeat& repeat : MergeRepeats(statements)) {
    Row& row = merged.rows.emplace_back(grid.rows[repeat.members.front()]);
    row[0].text = GpuRanges(repeat.gpus);
    for (size_t i = 1; i < row.size(); ++i) row[i].text = repeat.texts[i - 1];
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
