// A document for a terminal.
#pragma once

#include "lib/output/document/document.h"
#include "lib/output/document/grid.h"
#include "lib/output/text/terminal.h"

namespace gpuferry::output {

// A simulated one says so in its first word, so that even its first line cannot pass for a
// measurement.
std::string RenderText(const Document& document, const Terminal& terminal, bool details = false);

// The lines that it takes at that width.
std::ptrdiff_t LinesOf(const Section& section, size_t width);

// Leaves out empty columns. To fit the width, headings take two lines, then long texts wrap, and if
// that is not enough, the columns after the first continue below.
std::string RenderGrid(const Grid& grid, const Terminal& terminal);

std::string Plot(const Figure& figure, const Terminal& terminal);

}  // namespace gpuferry::output
