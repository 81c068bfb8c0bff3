#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "common/base/status.h"

namespace gpuferry {

// Replaces a file in one step with what `write` writes to the descriptor, unless that fails.
absl::Status ReplaceFile(const std::string& path, mode_t mode,
                         const std::function<absl::Status(int fd)>& write);

}  // namespace gpuferry
