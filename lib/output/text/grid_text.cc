#include <algorithm>
#include <span>

#include "lib/base/text.h"
#include "lib/output/text/text.h"

namespace gpuferry::output {
namespace {

constexpr size_t kGap = 2;
// Text that wraps into less than this is hard to read.
constexpr size_t kNarrowestText = 20;

size_t LongestWord(const std::string& text) {
  size_t longest = 0;
  for (const std::string& word : Split(text, ' ')) longest = std::max(longest, DisplayWidth(word));
  return longest;
}

const Cell& At(const std::vector<Cell>& row, size_t column) {
  static const Cell empty;
  return column < row.size() ? row[column] : empty;
}

// A column that is shown.
struct Slot {
  size_t column;
  size_t width;
  // The least width for its cells and a heading of two lines, and the least if its cells wrap.
  size_t narrow;
  size_t narrowest;
};

size_t WidthOf(const std::vector<Slot>& slots, size_t Slot::*width) {
  size_t total = 0;
  for (const Slot& slot : slots) total += kGap + slot.*width;
  return total;
}

std::vector<Slot> SlotsOf(const Grid& grid) {
  std::vector<Slot> slots;
  for (size_t column = 0; column < grid.columns.size(); ++column) {
    size_t cells = 0;
    size_t word = 0;
    for (const std::vector<Cell>& row : grid.rows) {
      const std::string text = Printable(At(row, column).text);
      cells = std::max(cells, DisplayWidth(text));
      if (cells > kNarrowestText) word = std::max(word, LongestWord(text));
    }
    if (cells == 0) continue;
    const std::string heading = Printable(grid.columns[column].heading);
    size_t two_lines = std::max(LongestWord(heading), DisplayWidth(heading) / 2);
    while (WrapWords(heading, two_lines).size() > 2) ++two_lines;
    const size_t narrow = std::max(cells, two_lines);
    const bool wraps = grid.columns[column].align == Align::kLeft;
    slots.push_back(
        {column, std::max(cells, DisplayWidth(heading)), narrow,
         wraps ? std::min(narrow, std::max({kNarrowestText, word, two_lines})) : narrow});
  }
  return slots;
}

void Narrow(std::vector<Slot>& slots, size_t width) {
  if (WidthOf(slots, &Slot::width) <= width) return;
  for (Slot& slot : slots) slot.width = std::min(slot.narrow, width);
  if (WidthOf(slots, &Slot::narrowest) <= width) {
    while (WidthOf(slots, &Slot::width) > width) {
      --std::ranges::max_element(slots, {}, [](const Slot& slot) {
          return slot.width > slot.narrowest ? slot.width : 0;
        })->width;
    }
    return;
  }
  // Every other column has to fit beside the first.
  slots[0].width = std::min(slots[0].width, width / 2);
  for (Slot& slot : std::span(slots).subspan(1))
    slot.width = std::min(slot.width, width - slots[0].width - 2 * kGap);
}

// Headings end on the same line, and other cells start on the same line.
std::string RenderRow(const Grid& grid, const std::vector<Cell>& row, bool is_heading,
                      const std::vector<Slot>& slots, const Terminal& terminal) {
  std::vector<std::vector<std::string>> cells;
  size_t height = 0;
  for (const Slot& slot : slots) {
    const std::string text = Printable(At(row, slot.column).text);
    cells.push_back(DisplayWidth(text) <= slot.width ? std::vector{text}
                                                     : WrapWords(text, slot.width));
    height = std::max(height, cells.back().size());
  }
  std::vector<std::string> lines(height);
  for (size_t i = 0; i < slots.size(); ++i) {
    const size_t column = slots[i].column;
    cells[i].insert(is_heading ? cells[i].begin() : cells[i].end(), height - cells[i].size(), "");
    for (size_t line = 0; line < height; ++line) {
      const std::string& shown = cells[i][line];
      const std::string padding(slots[i].width - std::min(slots[i].width, DisplayWidth(shown)),
                                ' ');
      const std::string painted =
          shown.empty() ? "" : terminal.Paint(At(row, column).colour, shown);
      lines[line].append(kGap, ' ').append(
          grid.columns[column].align == Align::kRight ? padding + painted : painted + padding);
    }
  }
  std::string text;
  for (std::string& line : lines) text += line.erase(line.find_last_not_of(' ') + 1) + "\n";
  return text;
}

std::string RenderColumns(const Grid& grid, const std::vector<Slot>& slots,
                          const Terminal& terminal) {
  std::vector<Cell> headings;
  headings.reserve(grid.columns.size());
  for (const Column& column : grid.columns) headings.emplace_back(column.heading, Colour::kDim);
  std::string text = std::ranges::all_of(headings, &std::string::empty, &Cell::text)
                         ? ""
                         : RenderRow(grid, headings, true, slots, terminal);
  for (const std::vector<Cell>& row : grid.rows)
    text += RenderRow(grid, row, false, slots, terminal);
  return text;
}

}  // namespace

std::string RenderGrid(const Grid& grid, const Terminal& terminal) {
  std::string text = grid.title.empty()
                         ? ""
                         : terminal.Wrap("", terminal.Paint(Colour::kBold, Printable(grid.title)));
  std::vector<Slot> slots = SlotsOf(grid);
  Narrow(slots, terminal.width);
  std::vector<Slot> panel;
  for (const Slot& slot : slots) {
    if (panel.size() > 1 && WidthOf(panel, &Slot::width) + kGap + slot.width > terminal.width) {
      text += RenderColumns(grid, panel, terminal) + "\n";
      panel = {slots.front()};
    }
    panel.push_back(slot);
  }
  return text + RenderColumns(grid, panel, terminal);
}

}  // namespace gpuferry::output
