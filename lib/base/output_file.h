// The one way to write a file. python/gpuferry/_files.py follows the same rules.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "lib/base/status.h"

namespace gpuferry {

// Gives `write` a descriptor for what `path` leads to, through any symbolic links.
//
// A pipe, a device or an open descriptor such as /dev/stdout is written to directly. A plain file
// is replaced in one step, so a failure leaves the old one whole. It keeps its mode and owner, and
// is refused if nobody may write to it. A new file gets `mode`, less the umask.
absl::Status WriteOutput(const std::string& path, const std::function<absl::Status(int fd)>& write,
                         mode_t mode = 0666);
absl::Status WriteFile(const std::string& path, std::string_view contents, mode_t mode = 0666);

// Refuses, before any work is done, an output that cannot be written, that is one of the inputs, or
// that is another output too. "-" is a standard stream, and an empty path is passed over.
absl::Status CheckOutputs(const std::vector<std::string>& outputs,
                          const std::vector<std::string>& inputs);

}  // namespace gpuferry
