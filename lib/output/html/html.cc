#include "lib/output/html/html.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "lib/base/text.h"
#include "lib/output/runs/run_text.h"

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

std::string BodyOf(const Section& section) {
  return (section.table.rows.empty() ? "" : HtmlTable(section.table)) + HtmlList(section.notes);
}

}  // namespace

std::string Escape(std::string_view text) {
  return absl::StrReplaceAll(
      PrintableLines(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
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

std::string HtmlItems(const std::string& items_html) {
  return items_html.empty() ? "" : "<ul>" + items_html + "</ul>";
}

std::string HtmlList(const std::vector<std::string>& lines) {
  std::string html;
  for (const std::string& line : lines) html += "<li>" + Escape(line) + "</li>\n";
  return HtmlItems(html);
}

std::string HtmlTables(const std::vector<Grid>& grids) {
  std::string html;
  for (const Grid& grid : grids) html += HtmlTable(grid);
  return html;
}

std::string HtmlFigure(const std::string& caption, const std::string& html, bool wide) {
  if (html.empty()) return "";
  return fmt::format("<figure{}><figcaption>{}</figcaption>{}</figure>\n",
                     wide ? R"( class="wide")" : "", Escape(caption), html);
}

std::string HtmlSection(const std::string& heading, const std::string& html) {
  if (html.empty()) return "";
  return fmt::format("{}\n<div class=\"tiles\">{}</div>\n",
                     heading.empty() ? "" : "<h2>" + Escape(heading) + "</h2>", html);
}

std::string HtmlAnswer(const std::vector<Cell>& answer) {
  std::string html;
  for (const Cell& line : answer)
    html += fmt::format("<p class=\"answer {}\">{}</p>\n", ClassOf(line.colour), Escape(line.text));
  return html;
}

std::string HtmlSections(const std::vector<Section>& sections) {
  std::string html;
  for (const Section& section : sections) html += HtmlSection(section.heading, BodyOf(section));
  return html;
}

std::string HtmlFolded(const std::vector<Section>& sections) {
  std::string html;
  for (const Section& section : sections) html += HtmlDetails(section.heading, BodyOf(section));
  return html;
}

std::string HtmlDetails(const std::string& summary, const std::string& html) {
  if (html.empty()) return "";
  return fmt::format("<details><summary>{}</summary>\n<div class=\"tiles\">{}</div></details>\n",
                     Escape(summary), html);
}

std::string HtmlPage(const std::string& title, const std::string& about, bool simulated,
                     const std::string& html) {
  return fmt::format(
      R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,"><title>{0}</title><style>{1}</style></head>
<body><h1>{0}</h1><p class="about">{2}</p>{3}
{4}</body></html>
)",
      Escape(title), kStyle, Escape(about),
      simulated ? fmt::format(R"(<p class="simulated">SIMULATED. {}</p>)", kSimulatedNotice) : "",
      html);
}

}  // namespace gpuferry::output
