#pragma once

#include <cmath>
#include <thread>

#include "server/daemon/runs/pruner.h"
#include "server/daemon/runs/run_executor.h"
#include "server/daemon/runs/run_queue.h"
#include "server/daemon/runs/scheduler.h"

namespace gpuferry {

// The daemon's run thread. It executes the queue's runs one at a time, and between them probes the
// GPUs, queues scheduled runs, prunes the history, and ends an idle worker.
class RunLoop {
 public:
  struct Options {
    Policy policy;
    Retention retention;
    // What the daemon itself knows of the host.
    v1::Environment environment;
    std::string scratch_dir;
    std::vector<Schedule> schedules;
    double hang_seconds = 120;
    double warm_seconds = 10;
    double probe_seconds = 60;
    double stale_seconds = 86400;
    // How long the daemon may go without reaching any GPU. 0 for no limit.
    double cut_off_seconds = 0;
    // Whether runs that were still queued at the last stop go on.
    bool resume_queued = true;
  };

  RunLoop(const Options& options, WorkerLauncher launch, const Clock& clock, Store& store,
          EventLog& log, RunObserver& observer);
  ~RunLoop() { Stop(); }

  // Recovers from the last stop, and starts the thread, which calls `on_ready` after the first
  // probe, and `on_cut_off` once `cut_off_seconds` have passed.
  absl::Status Start(std::function<void()> on_ready, std::function<void()> on_cut_off = nullptr);
  // Interrupts the running run, and ends the worker and the thread.
  void Stop();
  // Call it after Stop.
  bool was_cut_off() const { return was_cut_off_; }

  // Any thread may use these three.
  const DeviceInventory& inventory() const { return inventory_; }
  NodeHealth& health() { return health_; }
  RunQueue& queue() { return queue_; }

 private:
  void Serve(const std::function<void()>& on_ready);
  double SecondsUntilDue(double probe_at);
  void Execute(const QueuedRun& run);
  void Probe();

  const Options options_;
  const Clock& clock_;
  Store& store_;
  DeviceInventory inventory_;
  NodeHealth health_;
  RunQueue queue_;

  // Only the run thread uses these.
  Supervisor supervisor_;
  RunExecutor executor_;
  Scheduler scheduler_;
  Pruner pruner_;
  double last_probe_ = 0;
  double warm_until_ = 0;
  // The first of the latest probes that reached no GPU.
  double cut_off_since_ = INFINITY;
  bool was_cut_off_ = false;
  std::function<void()> on_cut_off_;

  std::thread thread_;
};

}  // namespace gpuferry
