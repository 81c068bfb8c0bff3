// A line for each row, with a column for each of its single fields, spelled as flags are.
#pragma once

#include <string>

namespace gpuferry::output {

// Quotes where needed, and keeps a spreadsheet from running text as a formula, and a terminal from
// obeying it.
std::string CsvCell(const std::string& text);

}  // namespace gpuferry::output
