// Each fuzzer is one file that defines Fuzz. scripts/fuzz.sh builds and runs them.
#pragma once

#include <cstdlib>
#include <string>

#include "lib/base/status.h"

namespace gpuferry {

void Fuzz(const std::string& input);

inline void Require(bool holds) {
  if (!holds) std::abort();
}

// Aborts unless a refusal is one that could be shown: short, one line, and harmless to a terminal.
// Returns whether the input was accepted.
bool Accepted(const absl::Status& status);

}  // namespace gpuferry
