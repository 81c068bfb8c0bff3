// How the two programs, and the shells and schedulers that run them, report a failure.
#pragma once

#include <string_view>

#include "lib/analysis/import/findings.h"

namespace gpuferry::import {

// Adds a warning if the line reports one. Where the line stands does not matter, because standard
// error overtakes buffered output.
void NoteFailureIn(std::string_view line, size_t number, ImportFindings& findings);

// Adds a warning for a message that is known to report one. `place` starts the sentence.
void NoteFailure(std::string_view place, std::string_view message, ImportFindings& findings);

}  // namespace gpuferry::import
