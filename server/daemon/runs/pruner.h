#pragma once

#include "lib/base/clock.h"
#include "server/daemon/runs/event_log.h"

namespace gpuferry {

struct Retention {
  uint64_t runs = 100'000;
  double seconds = 365 * 86400.0;
};

// Which runs have outlived their retention, without trusting the wall clock. Time is counted on the
// monotonic clock, and before the daemon's start from the gaps between runs. A gap of more than a
// day and a tenth of the retention may be a jump of the clock, so it counts as no time.
class RunAges {
 public:
  RunAges(const Retention& retention, const std::vector<Creation>& stored, const Clock& clock);

  // `newest_serial` is the latest run's. Call it after each run, and at least hourly.
  Creation NewestExpired(int64_t newest_serial);

 private:
  double UnlessAJump(double gap_seconds) const;

  struct LiveRun {
    int64_t serial;
    // The value of `elapsed_` when it was created.
    double seconds;
  };

  const Retention retention_;
  const Clock& clock_;
  double last_reading_;
  double elapsed_ = 0;
  // The runs that have not expired, oldest first.
  std::deque<LiveRun> live_runs_;
  int64_t expired_serial_ = 0;
};

// Keeps the history within its retention, a batch at a time, and retries run endings that could not
// be stored. For one thread.
class Pruner {
 public:
  Pruner(Retention retention, Store& store, EventLog& log, const Clock& clock)
      : retention_(retention), store_(store), log_(log), clock_(clock) {}

  double due_at() const { return due_at_; }
  void MakeDue() { due_at_ = 0; }
  void RunIfDue();

 private:
  absl::StatusOr<bool> Prune();

  Retention retention_;
  Store& store_;
  EventLog& log_;
  const Clock& clock_;
  std::optional<RunAges> ages_;
  double due_at_ = 0;
};

}  // namespace gpuferry
