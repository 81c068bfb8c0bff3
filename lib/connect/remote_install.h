#pragma once

#include "lib/connect/options.h"

namespace gpuferry::connect {

// Unpacks a release tarball under the user's home on the ssh host that `options` name, where
// SshCommand finds it. An earlier one stays in place unless the new one runs there. Returns the
// --remote-program that reaches it, which is the default unless another gpuferry comes first.
absl::StatusOr<std::string> InstallOverSsh(const ConnectOptions& options,
                                           const std::string& tarball);

}  // namespace gpuferry::connect
