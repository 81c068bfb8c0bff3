// Reaching a daemon through the user's own ssh: `gpuferry bridge` runs on the far side, and joins
// its standard streams to the daemon there. No port is opened at either end.
#pragma once

#include "lib/base/files.h"
#include "lib/base/process.h"
#include "lib/connect/options.h"

namespace gpuferry::connect {

struct SshTunnel {
  Process ssh;
  // Speaks gRPC.
  Fd socket;
  // Whether the far daemon ends with this tunnel.
  bool is_private = false;
};

// It stops waiting once `still_wanted` fails.
absl::StatusOr<SshTunnel> OpenSshTunnel(const Address& address, const ConnectOptions& options,
                                        const std::function<absl::Status()>& still_wanted);

// The far side. It uses the daemon at `options.server` if one answers, or else a private one.
absl::Status RunBridge(const ConnectOptions& options);

}  // namespace gpuferry::connect
