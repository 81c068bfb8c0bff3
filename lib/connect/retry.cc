#include "lib/connect/retry.h"

#include <optional>

#include "lib/model/errors.h"

namespace gpuferry::connect {

bool IsLostConnection(const absl::Status& status) {
  // A daemon that stops cancels its streams.
  return absl::IsUnavailable(status) || absl::IsCancelled(status) ||
         absl::IsDeadlineExceeded(status);
}

absl::Status ConnectWithRetry(Dialer& dialer, Clock& clock, double timeout_seconds, bool redial,
                              const std::function<absl::Status()>& call) {
  constexpr double kPollSeconds = 0.05;
  const double deadline = clock.Now() + timeout_seconds;
  RETURN_IF_ERROR(dialer.Dial());
  absl::Status status = call();
  // gRPC 1.51 can overwrite errno while it connects, and then reports a failure that did not
  // happen.
  const bool unanswered =
      absl::IsUnavailable(status) && ReasonOf(status) == v1::ERROR_REASON_UNSPECIFIED;
  if (unanswered && redial && clock.Now() < deadline && dialer.Dial().ok()) status = call();
  while (ReasonOf(status) == v1::ERROR_REASON_DAEMON_STARTING && clock.Now() < deadline) {
    clock.Sleep(kPollSeconds);
    status = call();
  }
  return status;
}

absl::Status CallWithRetry(Dialer& dialer, Clock& clock, const ReconnectPolicy& policy,
                           const std::function<absl::Status(bool& progressed)>& attempt) {
  std::optional<double> deadline;
  for (absl::Status dialled;; dialled = dialer.Dial()) {
    bool progressed = false;
    absl::Status status = dialled.ok() ? attempt(progressed) : dialled;
    if (!IsLostConnection(status) || !dialer.CanReconnect()) return status;
    if (!deadline || progressed) {
      deadline = clock.Now() + policy.timeout_seconds;
      if (policy.on_lost) policy.on_lost();
    } else if (clock.Now() >= *deadline) {
      return status;
    }
    clock.Sleep(policy.pause_seconds);
  }
}

}  // namespace gpuferry::connect
