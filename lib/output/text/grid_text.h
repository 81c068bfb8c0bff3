#pragma once

#include "lib/output/document/grid.h"
#include "lib/output/text/terminal.h"

namespace gpuferry::output {

// Leaves out empty columns. To fit the width, headings take two lines, then long texts wrap, and if
// that is not enough, the columns after the first continue below.
std::string RenderGrid(const Grid& grid, const Terminal& terminal);

}  // namespace gpuferry::output
