#include "lib/output/text/text.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "lib/base/text.h"

namespace gpuferry::output {
namespace {

std::string RenderParagraphs(std::span<const Cell> paragraphs, const Terminal& terminal) {
  std::string text;
  for (const Cell& each : paragraphs)
    text += terminal.Wrap("", terminal.Paint(each.colour, Printable(each.text)));
  return text;
}

std::string RenderNote(const Note& note, const Terminal& terminal) {
  const std::string lead =
      note.tag.text.empty() ? "  - " : "  " + terminal.Paint(note.tag.colour, note.tag.text) + ": ";
  std::string text = terminal.Wrap(lead, Printable(note.text));
  const std::string indent(DisplayWidth(lead), ' ');
  if (!note.remark.empty()) text += terminal.Wrap(indent, Printable(note.remark));
  if (!note.advice.empty())
    text += terminal.Wrap(indent + terminal.Paint(Colour::kCyan, "-> "), Printable(note.advice));
  const std::vector<std::string> code = absl::StrSplit(note.code, '\n', absl::SkipWhitespace());
  for (const std::string& line : code) {
    const size_t depth = std::min<size_t>(line.find_first_not_of(' '), 8);
    text += terminal.Wrap(indent + std::string(5 + depth, ' '), Printable(line));
  }
  return text;
}

std::string RenderSection(const Section& section, const Terminal& terminal) {
  if (section.empty()) return "";
  std::string text = "\n";
  if (!section.heading.empty())
    text += RenderParagraphs({{Cell(section.heading, Colour::kBold)}}, terminal);
  text += RenderParagraphs(section.paragraphs, terminal);
  for (const Figure& figure : section.figures) text += Plot(figure, terminal);
  if (!section.table.rows.empty()) text += RenderGrid(section.table, terminal);
  for (const Note& note : section.notes) text += RenderNote(note, terminal);
  return text;
}

// What does not fit in three lines of the usual width follows the notice of a simulation.
std::string RenderAnswer(const Document& document, const Terminal& terminal) {
  std::vector<Cell> answer = document.answer;
  if (answer.empty()) return "";
  if (document.simulated) answer[0].text.insert(0, "SIMULATED: ");
  std::span<const Cell> first = answer;
  while (first.size() > 1 && std::ranges::count(RenderParagraphs(first, {}), '\n') > 3)
    first = first.first(first.size() - 1);
  std::string text = RenderParagraphs(first, terminal);
  if (document.simulated)
    text += RenderParagraphs({{Cell(kSimulatedNotice, Colour::kYellow)}}, terminal);
  if (first.size() == answer.size()) return text;
  return text + "\n" + RenderParagraphs(std::span(answer).subspan(first.size()), terminal);
}

}  // namespace

std::string RenderText(const Document& document, const Terminal& terminal, bool details) {
  std::string text = RenderAnswer(document, terminal);
  if (!document.about.empty()) text += terminal.Wrap("", Printable(document.about));
  bool after_paragraph = false;
  for (const Section& section : document.sections) {
    if (section.empty() || (section.detail && !details)) continue;
    text += RenderSection(section, terminal);
    after_paragraph = !section.paragraphs.empty();
  }
  if (text.starts_with('\n')) text.erase(0, 1);
  if (details || document.left_out.empty()) return text;
  const std::string hint = fmt::format("--details adds {}.", ListInWords(document.left_out));
  return text + (after_paragraph ? "" : "\n") +
         terminal.Wrap("", terminal.Paint(Colour::kDim, hint));
}

std::ptrdiff_t LinesOf(const Section& section, size_t width) {
  return std::ranges::count(RenderSection(section, {.width = width}), '\n');
}

}  // namespace gpuferry::output
