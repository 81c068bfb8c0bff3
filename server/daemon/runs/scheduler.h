#pragma once

#include "lib/base/clock.h"
#include "server/daemon/runs/run_queue.h"
#include "server/daemon/runs/schedule.h"

namespace gpuferry {

// Queues the runs of the daemon's schedules as they fall due. For one thread.
class Scheduler {
 public:
  Scheduler(std::vector<Schedule> schedules, RunQueue& queue, const DeviceInventory& inventory,
            Store& store, const Clock& clock, uint32_t expect_gpus = 0)
      : schedules_(std::move(schedules)),
        queue_(queue),
        inventory_(inventory),
        store_(store),
        clock_(clock),
        expect_gpus_(expect_gpus) {}

  // Continues each schedule from its last run in the history. Call it after the first probe.
  void Start();
  // When the GPUs should next be probed for a schedule's sake; infinity if never.
  double NextProbe(double last_probe) const;
  // Call it after a probe, which says which GPUs are free. True if it queued a run.
  bool QueueDueRuns();
  // Brings the next check forward, once for each fault that is not confirmed yet. QueueDueRuns
  // does so too.
  void RecheckSuspects() { RecheckSuspects(GpuHealths()); }

 private:
  std::vector<v1::GpuHealth> GpuHealths() const;
  void RecheckSuspects(const std::vector<v1::GpuHealth>& healths);
  void RecheckSoon();
  std::optional<double> LastRunOf(const Schedule& schedule) const;

  std::vector<Schedule> schedules_;
  RunQueue& queue_;
  const DeviceInventory& inventory_;
  Store& store_;
  const Clock& clock_;
  const uint32_t expect_gpus_;
  // The suspect GPUs that a check was brought forward for, with the run that failed each.
  std::set<std::pair<uint32_t, std::string>> rechecked_;
};

}  // namespace gpuferry
