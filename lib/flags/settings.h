// Flags can also come from the environment and from a TOML file. The command line wins over the
// environment, and that over the file.
#pragma once

#include <string>
#include <vector>

#include "lib/flags/command_line.h"

namespace gpuferry {

// Sets each of `flags` that is not in `given` from its variable: --state-dir from `prefix` +
// "STATE_DIR". Those that it sets are added to `given`.
absl::Status ApplyEnvironment(const std::vector<Flag>& flags, const std::string& prefix,
                              std::vector<std::string>& given);

// The same from TOML, where the key is state-dir or state_dir. An unknown key is an error.
absl::Status ApplyToml(const std::vector<Flag>& flags, const std::string& text,
                       const std::vector<std::string>& given);
absl::Status ApplyTomlFile(const std::vector<Flag>& flags, const std::string& path,
                           const std::vector<std::string>& given);

}  // namespace gpuferry
