#pragma once

#include <string>

#include "lib/base/status.h"

namespace gpuferry {

// Replaces a damaged history with one that holds all that can be read of it, and keeps the damaged
// files, unchanged, in a folder beside it. One that is whole is left alone. Returns what it did, in
// lines for people. The caller holds the state folder's lock.
absl::StatusOr<std::string> RescueHistory(const std::string& path);

// Swaps the files of a rescue that was committed and then interrupted. False if there was none.
absl::StatusOr<bool> FinishRescue(const std::string& path);

}  // namespace gpuferry
