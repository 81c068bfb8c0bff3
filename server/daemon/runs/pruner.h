#pragma once

#include "lib/base/clock.h"
#include "server/daemon/runs/event_log.h"
#include "server/daemon/runs/run_ages.h"

namespace gpuferry {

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
