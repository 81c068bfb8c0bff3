#pragma once

#include <string>
#include <vector>

#include "client/display/grid.h"

namespace gpuferry {

// Every text that goes into a page goes through this.
std::string Escape(std::string_view text);

// Each takes plain text, except for parameters named `html`.
std::string HtmlTable(const Grid& grid);
std::string HtmlTables(const std::vector<Grid>& grids);
std::string HtmlList(const std::vector<std::string>& lines);
// A list around its <li> elements, or nothing if there are none.
std::string HtmlItems(const std::string& items_html);
std::string HtmlSpan(const Cell& cell);
std::string HtmlFigure(const std::string& caption, const std::string& html, bool wide);
// Nothing if `html` is empty.
std::string HtmlSection(const std::string& heading, const std::string& html);

// A whole document that loads nothing and runs no script.
std::string HtmlPage(const std::string& title, const std::string& about, bool simulated,
                     const std::string& html);

}  // namespace gpuferry
