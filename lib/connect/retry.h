// When the client tries a call again, and for how long.
#pragma once

#include <functional>

#include "lib/base/clock.h"
#include "lib/base/status.h"

namespace gpuferry::connect {

// What a retry needs of a connection.
class Dialer {
 public:
  virtual ~Dialer() = default;
  // Replaces the connection with a new one. gRPC connects lazily, so the next call may still fail.
  virtual absl::Status Dial() = 0;
  // False for a private daemon, which ends with its connection.
  virtual bool CanReconnect() const = 0;
};

// Whether the daemon may never have got the call, or went away during it.
bool IsLostConnection(const absl::Status& status);

// Dials and makes the first call. It waits for a daemon that is starting, and not for one that is
// absent. With `redial`, which is too slow over ssh, a first attempt that fails is made once more.
absl::Status ConnectWithRetry(Dialer& dialer, Clock& clock, double timeout_seconds, bool redial,
                              const std::function<absl::Status()>& call);

struct ReconnectPolicy {
  // How long to keep trying without any progress.
  double timeout_seconds = 0;
  double pause_seconds = 0;
  // Optional. Called once for each outage.
  std::function<void()> on_lost;
};

// Repeats `attempt` over new connections while it ends in a lost one, and returns its last status.
// It has to be safe to repeat, and sets `progressed` if it received anything.
absl::Status CallWithRetry(Dialer& dialer, Clock& clock, const ReconnectPolicy& policy,
                           const std::function<absl::Status(bool& progressed)>& attempt);

}  // namespace gpuferry::connect
