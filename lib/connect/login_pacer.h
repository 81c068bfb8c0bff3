#pragma once

#include <functional>
#include <limits>
#include <map>
#include <mutex>
#include <optional>

#include "lib/base/clock.h"
#include "lib/base/status.h"

namespace gpuferry::connect {

// Congestion control for the ssh logins that many threads make at once, perhaps all through one
// jump host. Its sshd drops connections past MaxStartups, and each handshake slows the others.
//
// Logins start within a window, which grows as in TCP's slow start and halves on a drop. One that
// takes unusually long leaves the window and goes on waiting, so dead hosts cannot fill it.
class LoginPacer {
 public:
  // Fails with DEADLINE_EXCEEDED or CANCELLED once an attempt should stop waiting.
  using KeepWaiting = std::function<absl::Status()>;
  // Sets `dropped` if the server hung up, so that another try may succeed.
  using Attempt = std::function<absl::Status(const KeepWaiting& keep_waiting, bool& dropped)>;

  explicit LoginPacer(Clock& clock, std::function<bool()> interrupted = nullptr)
      : clock_(clock), interrupted_(std::move(interrupted)) {}

  // Returns the status of the last attempt. Each gets `timeout_seconds` more than the slowest
  // that has succeeded, counted from the last sign of congestion if that is later. A dropped one
  // is repeated until no login has succeeded for that long either.
  absl::Status LogIn(double timeout_seconds, const Attempt& attempt);

 private:
  // By default, sshd begins to drop at 10.
  static constexpr size_t kSmallestWindow = 8;
  static constexpr double kNever = -std::numeric_limits<double>::infinity();

  // Waits for room in the window, and returns the attempt's number.
  absl::StatusOr<uint64_t> Enter();
  void Leave(uint64_t number, double start, bool succeeded, bool congested);
  absl::Status CheckInterrupted() const;

  Clock& clock_;
  const std::function<bool()> interrupted_;

  std::mutex mutex_;
  size_t window_ = kSmallestWindow;
  uint64_t attempts_ = 0;
  // When each attempt in the window began, by its number.
  std::map<uint64_t, double> starts_;
  // Of the attempts that succeeded.
  std::optional<double> fastest_seconds_;
  double slowest_seconds_ = 0;
  double last_success_ = kNever;
  double last_congestion_ = kNever;
};

}  // namespace gpuferry::connect
