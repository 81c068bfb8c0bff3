// Made from the same tables as --help, so that the three cannot disagree.
#pragma once

#include "common/flags/command_line.h"

namespace gpuferry {

// In roff, for section 1.
std::string ManualPage(const Command& root);

std::string BashCompletion(const Command& root);

}  // namespace gpuferry
