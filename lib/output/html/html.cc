#include "lib/output/html/html.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "lib/base/text.h"
#include "lib/output/html/svg.h"

namespace gpuferry::output {
namespace {

constexpr std::string_view kStyle =
#include "style.css.inc"
    ;

// Empty for a colour that means nothing in a report.
std::string_view ClassOf(Colour colour) {
  if (colour == Colour::kRed) return "bad";
  if (colour == Colour::kYellow) return "warn";
  return colour == Colour::kGreen ? "good" : "";
}

std::string HtmlSpan(const Cell& cell) {
  const std::string_view style = ClassOf(cell.colour);
  return style.empty() || cell.text.empty()
             ? Escape(cell.text)
             : fmt::format(R"(<span class="{}">{}</span>)", style, Escape(cell.text));
}

std::string HtmlTable(const Grid& grid) {
  std::vector<std::pair<size_t, std::string>> columns;
  std::string html = fmt::format("<div><table><caption>{}</caption><tr>", Escape(grid.title));
  for (size_t column = 0; column < grid.columns.size(); ++column) {
    if (std::ranges::none_of(grid.rows, [&](const std::vector<Cell>& row) {
          return column < row.size() && !row[column].text.empty();
        }))
      continue;
    columns.emplace_back(column,
                         grid.columns[column].align == Align::kRight ? R"( class="number")" : "");
    html +=
        fmt::format("<th{}>{}</th>", columns.back().second, Escape(grid.columns[column].heading));
  }
  for (const std::vector<Cell>& row : grid.rows) {
    html += "</tr>\n<tr>";
    for (const auto& [column, style] : columns)
      html += fmt::format("<td{}>{}</td>", style, column < row.size() ? HtmlSpan(row[column]) : "");
  }
  return html + "</tr></table></div>\n";
}

std::string HtmlNote(const Note& note) {
  std::string html = fmt::format("<li>{} {}", HtmlSpan(note.tag), Escape(note.text));
  if (!note.remark.empty())
    html += fmt::format(R"(<span class="note">{}</span>)", Escape(note.remark));
  if (!note.advice.empty())
    html += fmt::format(R"(<span class="advice">{}</span>)", Escape(note.advice));
  if (!note.code.empty()) html += "<pre>" + Escape(note.code) + "</pre>";
  return html + "</li>\n";
}

std::string HtmlFigure(const Figure& figure) {
  const std::string svg = std::visit([](const auto& each) { return SvgOf(each); }, figure);
  if (svg.empty()) return "";
  return fmt::format("<figure{}><figcaption>{}</figcaption>{}</figure>\n",
                     std::holds_alternative<Chart>(figure) ? "" : R"( class="wide")",
                     Escape(std::visit([](const auto& each) { return each.title; }, figure)), svg);
}

std::string BodyOf(const Section& section) {
  std::string html;
  for (const Cell& paragraph : section.paragraphs) html += "<p>" + HtmlSpan(paragraph) + "</p>";
  for (const Figure& figure : section.figures) html += HtmlFigure(figure);
  if (!section.table.rows.empty()) html += HtmlTable(section.table);
  std::string items;
  for (const Note& note : section.notes) items += HtmlNote(note);
  return items.empty() ? html : html + "<ul>" + items + "</ul>";
}

std::string HtmlSections(const std::vector<Section>& sections) {
  std::vector<std::pair<const Section*, std::string>> blocks;
  for (const Section& section : sections) {
    const std::string body = BodyOf(section);
    if (body.empty()) continue;
    if (blocks.empty() || !section.heading.empty() || section.detail != blocks.back().first->detail)
      blocks.emplace_back(&section, "");
    blocks.back().second += body;
  }
  std::string html;
  for (const auto& [first, body] : blocks) {
    const std::string heading = Escape(first->heading);
    const std::string tiles = R"(<div class="tiles">)" + body + "</div>";
    html += first->detail
                ? fmt::format("<details><summary>{}</summary>\n{}</details>\n", heading, tiles)
                : fmt::format("{}\n{}\n", heading.empty() ? "" : "<h2>" + heading + "</h2>", tiles);
  }
  return html;
}

std::string HtmlAnswer(const Document& document) {
  std::string html;
  if (document.simulated)
    html = fmt::format("<p class=\"simulated\">SIMULATED. {}</p>\n", kSimulatedNotice);
  for (const Cell& line : document.answer)
    html += fmt::format("<p class=\"answer {}\">{}</p>\n", ClassOf(line.colour), Escape(line.text));
  return html;
}

}  // namespace

std::string Escape(std::string_view text) {
  return absl::StrReplaceAll(
      PrintableLines(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string RenderHtml(const Document& document) {
  return fmt::format(
      R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,"><title>{0}</title><style>{1}</style></head>
<body><h1>{0}</h1><p class="about">{2}</p>
{3}</body></html>
)",
      Escape(document.title), kStyle, Escape(document.about),
      HtmlAnswer(document) + HtmlSections(document.sections));
}

std::string RenderHtmlFragment(const Document& document) {
  // The other classes keep a notebook from typesetting the text between two dollar signs.
  return fmt::format(
      R"(<div class="gpuferry tex2jax_ignore mathjax_ignore"><style>.gpuferry {{{}}}</style>
{}<p class="about">{}</p>{}</div>
)",
      absl::StrReplaceAll(std::string(kStyle), {{":root {", "& {"}, {"body {", "& {"}}),
      HtmlAnswer(document), Escape(document.about), HtmlSections(document.sections));
}

}  // namespace gpuferry::output
