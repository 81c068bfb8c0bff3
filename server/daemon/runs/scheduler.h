#pragma once

#include "lib/base/clock.h"
#include "server/daemon/runs/node_health.h"
#include "server/daemon/runs/run_queue.h"
#include "server/daemon/runs/schedule.h"

namespace gpuferry {

// Queues the runs of the daemon's schedules as they fall due. For one thread.
class Scheduler {
 public:
  Scheduler(std::vector<Schedule> schedules, RunQueue& queue, const NodeHealth& health,
            Store& store, const Clock& clock)
      : schedules_(std::move(schedules)),
        queue_(queue),
        health_(health),
        store_(store),
        clock_(clock),
        start_time_(clock.WallTime()) {}

  // Continues each schedule from its last run in the history. Call it after the first probe.
  void Start();
  // When the GPUs should next be probed for a schedule's sake; infinity if never.
  double NextProbe(double last_probe) const;
  // Call it after a probe, which says which GPUs are free. True if it queued a run.
  bool QueueDueRuns();
  // Call it after each run. If that left a doubt which only a check can settle, it queues one at
  // once, with or without a schedule.
  void FollowUp(const std::string& run_id, const v1::Ended& ended);

 private:
  v1::Health Health() const;
  // Brings the next check forward, once for each change that leaves a GPU unknown.
  void RecheckUnknownGpus(const v1::Health& node);
  void RecheckSoon();
  bool IsWorthLockingOut(const v1::Device& device, const v1::Health& node) const;
  std::optional<double> LastRunOf(const Schedule& schedule) const;

  std::vector<Schedule> schedules_;
  RunQueue& queue_;
  const NodeHealth& health_;
  Store& store_;
  const Clock& clock_;
  const absl::Time start_time_;
  // The states that a check was brought forward for.
  std::set<std::string> rechecked_;
  std::string follow_up_id_;
};

}  // namespace gpuferry
