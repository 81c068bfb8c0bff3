// Where a daemon keeps its state, and the files there that its clients also use.
#pragma once

#include <string>

#include "lib/base/status.h"

namespace gpuferry {

// Held exclusively by the daemon for as long as it runs.
inline constexpr const char* kDaemonLockFile = "/daemon.lock";

// Held shared by each client of a private daemon, which stops once it can hold it alone.
inline constexpr const char* kClientsLockFile = "/clients.lock";

// Set for a private daemon whose client is about to measure, so that its worker starts CUDA early.
inline constexpr const char* kStartCudaVariable = "GPUFERRY_START_CUDA";

struct StateFolder {
  std::string path;
  // For the user, if it was just made beside another host's.
  std::string notice;
};

// Makes this host's folder of that name under $XDG_STATE_HOME/gpuferry, or its default. Hosts may
// share a home folder, so `name` belongs to the first that asks, and the others get `name`-HOST.
absl::StatusOr<StateFolder> MakeStateFolder(const std::string& name);
// Whether any host has made it.
bool HasStateFolder(const std::string& name);

}  // namespace gpuferry
