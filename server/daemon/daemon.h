#pragma once

#include "server/daemon/options.h"

namespace gpuferry {

// Serves until SIGTERM or SIGINT, or until a private daemon's last client has gone. Call it before
// any other thread exists.
absl::Status RunDaemon(const DaemonOptions& options);

}  // namespace gpuferry
