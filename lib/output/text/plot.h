// Charts in characters. They fit the width, and need neither colour nor Unicode to be read.
#pragma once

#include "lib/output/document/document.h"
#include "lib/output/text/terminal.h"

namespace gpuferry::output {

std::string Plot(const Figure& figure, const Terminal& terminal);

}  // namespace gpuferry::output
