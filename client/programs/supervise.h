// Runs a program so that whoever started this process deals with it as with the program itself.
#pragma once

#include <string>
#include <vector>

#include "lib/base/status.h"

namespace gpuferry {

// Replaces this process. If it cannot, it says why, and exits with 127 or 126 as a shell does.
[[noreturn]] void Become(const std::vector<std::string>& command);

struct ProgramEnd {
  bool started = false;
  int wait_status = 0;
};

// Runs the program as a child, and passes signals on to it. This process must have one thread. From
// then on it has only standard error and `kept_fd` open, and all signals blocked.
absl::StatusOr<ProgramEnd> Supervise(const std::vector<std::string>& command, int kept_fd);

// With the same exit status, or by the same signal.
[[noreturn]] void EndLike(int wait_status);

}  // namespace gpuferry
