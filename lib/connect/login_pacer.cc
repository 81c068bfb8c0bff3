#include "lib/connect/login_pacer.h"

#include <algorithm>
#include <random>

namespace gpuferry::connect {
namespace {

constexpr double kPollSeconds = 0.05;
// The least time in the window; and the same during congestion, when slow need not mean dead.
constexpr double kStaySeconds = 1;
constexpr double kCongestedStaySeconds = 4;
// A host that is dropped more often may always be, which says nothing about congestion.
constexpr int kTellingDrops = 6;
constexpr double kFirstPauseSeconds = 0.25;
constexpr double kLongestPauseSeconds = 4;

}  // namespace

absl::Status LoginPacer::LogIn(double timeout_seconds, const Attempt& attempt) {
  const auto in_time = [&](double since) {
    return clock_.Now() < std::max(since, last_congestion_) + slowest_seconds_ + timeout_seconds;
  };
  std::random_device random;
  int drops = 0;
  for (double pause = kFirstPauseSeconds;; pause = std::min(2 * pause, kLongestPauseSeconds)) {
    ASSIGN_OR_RETURN(const uint64_t number, Enter());
    const double start = clock_.Now();
    const KeepWaiting keep_waiting = [&] {
      const std::lock_guard guard(mutex_);
      return in_time(start) ? CheckInterrupted() : absl::DeadlineExceededError("no answer in time");
    };
    bool dropped = false;
    absl::Status status = attempt(keep_waiting, dropped);
    Leave(number, start, status.ok(), dropped && ++drops <= kTellingDrops);
    if (!dropped) return status;
    // Exponential back-off with full jitter.
    clock_.Sleep(std::uniform_real_distribution(0.0, pause)(random));
    const std::lock_guard guard(mutex_);
    if (!in_time(last_success_)) return status;
  }
}

absl::StatusOr<uint64_t> LoginPacer::Enter() {
  for (;; clock_.Sleep(kPollSeconds)) {
    RETURN_IF_ERROR(CheckInterrupted());
    const std::lock_guard guard(mutex_);
    const double now = clock_.Now();
    while (!starts_.empty()) {
      const double oldest = starts_.begin()->second;
      const bool congested = last_congestion_ >= oldest;
      if (now - oldest <= std::max(congested ? kCongestedStaySeconds : kStaySeconds,
                                   2 * fastest_seconds_.value_or(0)))
        break;
      starts_.erase(starts_.begin());
      if (!congested) ++window_;
    }
    if (starts_.size() >= window_) continue;
    starts_[++attempts_] = now;
    return attempts_;
  }
}

void LoginPacer::Leave(uint64_t number, double start, bool succeeded, bool congested) {
  const std::lock_guard guard(mutex_);
  const size_t was_in_window = starts_.erase(number);
  if (congested) {
    last_congestion_ = clock_.Now();
    window_ = std::max(kSmallestWindow, window_ / 2);
  } else if (last_congestion_ < start) {
    window_ += was_in_window;
  }
  if (!succeeded) return;
  last_success_ = clock_.Now();
  const double seconds = last_success_ - start;
  fastest_seconds_ = std::min(seconds, fastest_seconds_.value_or(seconds));
  slowest_seconds_ = std::max(seconds, slowest_seconds_);
}

absl::Status LoginPacer::CheckInterrupted() const {
  return interrupted_ && interrupted_() ? absl::CancelledError("interrupted") : absl::OkStatus();
}

}  // namespace gpuferry::connect
