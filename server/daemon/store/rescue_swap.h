// Putting a rescued history in place of the damaged one. That takes a dozen renames, so it is made
// to be finished by the next start if the process dies among them.
#pragma once

#include <string>

#include "lib/base/status.h"

namespace gpuferry {

// From here on the swap will happen. `folder` holds the new files under the old ones' names, and
// one subfolder, which is to take the old files and be moved beside them.
absl::Status CommitRescue(const std::string& path, const std::string& folder);

// Does what is left of a committed swap. False if there was none.
absl::StatusOr<bool> FinishRescue(const std::string& path);

}  // namespace gpuferry
