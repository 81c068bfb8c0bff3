// Reaching a daemon through the user's own ssh: `gpuferry bridge` runs on the far side, and joins
// its standard streams to the daemon there. No port is opened at either end.
#pragma once

#include "lib/base/files.h"
#include "lib/base/process.h"
#include "lib/base/temporary.h"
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
// Where the service is installed, that would answer from another history, so it has to be asked
// for.
absl::Status RunBridge(const ConnectOptions& options);

// A tarball of the running program's own installation.
absl::StatusOr<Temporary> PackOwnInstallation();

// Unpacks a release's wheel or tarball under the user's home on the ssh host that `options` name,
// where SshCommand finds it. An earlier one stays in place unless the new one runs there. Returns
// the --remote-program that reaches it, which is the default unless another gpuferry comes first.
absl::StatusOr<std::string> InstallOverSsh(const ConnectOptions& options,
                                           const std::string& package);

}  // namespace gpuferry::connect
