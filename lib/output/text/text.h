// A document for a terminal.
#pragma once

#include "lib/output/document/document.h"
#include "lib/output/text/terminal.h"

namespace gpuferry::output {

// A simulated one says so in its first word, so that even its first line cannot pass for a
// measurement.
std::string RenderText(const Document& document, const Terminal& terminal, bool details = false);

// The lines that it takes at that width.
std::ptrdiff_t LinesOf(const Section& section, size_t width);

}  // namespace gpuferry::output
