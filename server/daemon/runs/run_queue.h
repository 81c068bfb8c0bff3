#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>

#include "server/daemon/runs/admission.h"
#include "server/daemon/runs/caller.h"
#include "server/daemon/runs/device_inventory.h"
#include "server/daemon/runs/event_log.h"
#include "server/daemon/runs/run_observer.h"

namespace gpuferry {

struct QueuedRun {
  std::string id;
  // With every default filled in.
  v1::RunSpec spec;
  // Set for a run that a schedule made, to tell that schedule how it ended.
  std::function<void(v1::RunState)> on_scheduled_run_ended;
  Caller caller;
  uint32_t announced_position = 0;
};

// Accepts runs, stores them, and hands them out one at a time in order. Thread-safe.
class RunQueue {
 public:
  // If `durable`, runs that still wait when the daemon stops go on after its next start.
  RunQueue(Policy policy, bool durable, const DeviceInventory& inventory, Store& store,
           EventLog& log, RunObserver& observer)
      : policy_(std::move(policy)),
        durable_(durable),
        inventory_(inventory),
        store_(store),
        log_(log),
        observer_(observer) {}

  // Queues again, or ends, the runs that the daemon's last stop left unfinished.
  absl::Status Recover();

  // Admits a spec against the latest inventory, without queueing it.
  absl::StatusOr<Admitted> Validate(const v1::RunSpec& spec) const;
  // Returns the run's id. A repeated `request_id` gets the id of its first run. A schedule gives
  // `on_ended`.
  absl::StatusOr<std::string> Submit(const v1::RunSpec& spec, const std::string& request_id,
                                     std::function<void(v1::RunState)> on_ended = nullptr,
                                     const Caller& caller = {.is_operator = true});
  void Cancel(const std::string& id);

  // Waits for the next run, which counts as running until Finish. Nothing once the queue is closed.
  std::optional<QueuedRun> Take(double timeout_seconds);
  // How the running run has to end, if it was cancelled or the queue was closed.
  std::optional<v1::Ended> StopRequest() const;
  void Finish(const QueuedRun& run, const v1::Ended& ended, double seconds);

  // Refuses further runs, and asks the running one to stop.
  void Close();
  bool closed() const { return closed_; }

 private:
  void AnnouncePositions();

  const Policy policy_;
  const bool durable_;
  const DeviceInventory& inventory_;
  Store& store_;
  EventLog& log_;
  RunObserver& observer_;

  // Guards all that follows. The two flags are also read without it.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<QueuedRun> waiting_;
  std::string running_;
  std::atomic<bool> running_cancelled_ = false;
  std::atomic<bool> closed_ = false;
};

}  // namespace gpuferry
