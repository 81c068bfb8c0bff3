#pragma once

#include <string>
#include <vector>

#include "lib/output/document/document.h"

namespace gpuferry::output {

// Every text that goes into a page goes through this.
std::string Escape(std::string_view text);

// Each takes plain text, except for parameters named `html`.
std::string HtmlTable(const Grid& grid);
std::string HtmlTables(const std::vector<Grid>& grids);
std::string HtmlList(const std::vector<std::string>& lines);
// A list around its <li> elements, or nothing if there are none.
std::string HtmlItems(const std::string& items_html);
std::string HtmlSpan(const Cell& cell);
// These give nothing if `html` is empty.
std::string HtmlFigure(const std::string& caption, const std::string& html, bool wide);
std::string HtmlSection(const std::string& heading, const std::string& html);

// What a page opens with.
std::string HtmlAnswer(const std::vector<Cell>& answer);
std::string HtmlSections(const std::vector<Section>& sections);
// Each is folded away under its heading.
std::string HtmlFolded(const std::vector<Section>& sections);
// A section that is closed until the reader opens it. Nothing if `html` is empty.
std::string HtmlDetails(const std::string& summary, const std::string& html);

// A whole document that loads nothing and runs no script.
std::string HtmlPage(const std::string& title, const std::string& about, bool simulated,
                     const std::string& html);

}  // namespace gpuferry::output
