// The manual page and shell completion, generated from the same tables as --help.
#pragma once

#include "lib/flags/command_line.h"

namespace gpuferry {

// In roff, for section 1.
std::string ManualPage(const Command& root);

std::string BashCompletion(const Command& root);

}  // namespace gpuferry
