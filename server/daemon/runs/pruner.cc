#include "server/daemon/runs/pruner.h"

#include <spdlog/spdlog.h>

#include "lib/base/text.h"

namespace gpuferry {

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
