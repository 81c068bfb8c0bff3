#include "client/report/html.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "client/render/run_text.h"
#include "common/base/text.h"

namespace gpuferry {
namespace {

constexpr std::string_view kStyle =
#include "report_style.inc"
    ;

}  // namespace

std::string Escape(std::string_view text) {
  return absl::StrReplaceAll(
      PrintableLines(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string HtmlSpan(const Cell& cell) {
  const char* style = cell.colour == Colour::kRed      ? "bad"
                      : cell.colour == Colour::kYellow ? "warn"
                      : cell.colour == Colour::kGreen  ? "good"
                                                       : nullptr;
  return style == nullptr || cell.text.empty()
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
  return fmt::format("<figure{}><figcaption>{}</figcaption>{}</figure>\n",
                     wide ? R"( class="wide")" : "", Escape(caption), html);
}

std::string HtmlSection(const std::string& heading, const std::string& html) {
  return html.empty()
             ? ""
             : fmt::format("<h2>{}</h2>\n<div class=\"tiles\">{}</div>\n", Escape(heading), html);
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
      simulated ? fmt::format(R"(<p class="simulated">{}</p>)", kSimulatedNotice) : "", html);
}

}  // namespace gpuferry
