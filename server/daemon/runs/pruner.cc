#include "server/daemon/runs/pruner.h"

#include <spdlog/spdlog.h>

#include "lib/base/text.h"

namespace gpuferry {

RunAges::RunAges(const Retention& retention, const std::vector<Creation>& stored,
                 const Clock& clock)
    : retention_(retention), clock_(clock), last_reading_(clock.Now()) {
  double age = 0;
  auto later = static_cast<double>(absl::ToUnixMicros(clock.WallTime()));
  for (auto run = stored.rbegin(); run != stored.rend(); ++run) {
    const auto created = static_cast<double>(run->unix_microseconds);
    age += UnlessAJump((std::exchange(later, created) - created) / 1e6);
    live_runs_.push_front({run->serial, -age});
  }
}

double RunAges::UnlessAJump(double gap_seconds) const {
  constexpr double kDay = 86400;
  return gap_seconds > 0 && gap_seconds <= std::max(kDay, retention_.seconds / 10) ? gap_seconds
                                                                                   : 0;
}

Creation RunAges::NewestExpired(int64_t newest_serial) {
  const double now = clock_.Now();
  elapsed_ += UnlessAJump(now - std::exchange(last_reading_, now));
  if (newest_serial > (live_runs_.empty() ? expired_serial_ : live_runs_.back().serial))
    live_runs_.push_back({newest_serial, elapsed_});
  // Runs beyond --keep-runs are removed whatever their age.
  while (live_runs_.size() > retention_.runs) live_runs_.pop_front();
  for (; !live_runs_.empty() && elapsed_ - live_runs_.front().seconds >= retention_.seconds;
       live_runs_.pop_front())
    expired_serial_ = live_runs_.front().serial;
  return {expired_serial_,
          absl::ToUnixMicros(clock_.WallTime() - absl::Seconds(retention_.seconds))};
}

absl::StatusOr<bool> Pruner::Prune() {
  if (!ages_) {
    ASSIGN_OR_RETURN(const std::vector<Creation> stored, store_.Creations());
    ages_.emplace(retention_, stored, clock_);
  }
  ASSIGN_OR_RETURN(const int64_t newest, store_.NewestSerial());
  return store_.Prune(retention_.runs, ages_->NewestExpired(newest));
}

void Pruner::RunIfDue() {
  constexpr double kRetrySeconds = 1;
  constexpr double kIdleSeconds = 3600;
  if (clock_.Now() < due_at_) return;
  const bool endings_stored = log_.RetryEndings();
  const absl::StatusOr<bool> pruned = Prune();
  if (!pruned.ok())
    spdlog::error("cannot prune the history: {}", Printable(MessageOf(pruned.status())));
  due_at_ = clock_.Now();
  // While there may be more to remove, it stays due.
  if (!pruned.value_or(false)) due_at_ += endings_stored ? kIdleSeconds : kRetrySeconds;
}

}  // namespace gpuferry
