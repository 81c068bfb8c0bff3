// The files in a daemon's state folder that its clients also use.
#pragma once

namespace gpuferry {

// Held exclusively by the daemon for as long as it runs.
inline constexpr const char* kDaemonLockFile = "/daemon.lock";

// Held shared by each client of a private daemon, which stops once it can hold it alone.
inline constexpr const char* kClientsLockFile = "/clients.lock";

}  // namespace gpuferry
