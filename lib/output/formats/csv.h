// A line for each row, with a column for each of its single fields, spelled as flags are.
#pragma once

#include <string>

#include "lib/output/formats/format.h"

namespace gpuferry::output {

std::string WriteCsv(const Output& output, const Display& display);
std::string WriteCsvEvent(const v1::Event& event, const v1::Run& so_far);

// Quotes where needed, and keeps a spreadsheet from running text as a formula, and a terminal from
// obeying it.
std::string CsvCell(const std::string& text);

}  // namespace gpuferry::output
