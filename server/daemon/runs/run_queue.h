#pragma once

#include <atomic>
#include <deque>

#include "server/daemon/runs/admission.h"
#include "server/daemon/runs/event_log.h"
#include "server/daemon/runs/schedule.h"
#include "server/daemon/runs/supervisor.h"

namespace gpuferry {

// Told what the queue does, from any of its threads.
class RunObserver {
 public:
  virtual ~RunObserver() = default;
  virtual void OnInventory(const worker::v1::Inventory& inventory) = 0;
  virtual void OnQueue(size_t waiting, bool running) = 0;
  virtual void OnRunEnded(const v1::RunSpec& spec, const v1::Ended& ended, double seconds) = 0;
  virtual void OnWorkerLost(const std::string& reason) = 0;
  // Runs were added to or removed from the history.
  virtual void OnHistoryChanged() = 0;
};

// Accepts runs, and carries them out one at a time on a thread of its own. Between runs, that
// thread looks at the GPUs, serves the schedules and prunes the history.
class RunQueue {
 public:
  struct Options {
    Policy policy;
    Retention retention;
    Supervisor::Options worker;
    // What the daemon itself knows of the host. The worker adds the CPU and the GPUs.
    v1::Environment environment;
    std::string scratch_dir;
    std::vector<Schedule> schedules;
    double warm_seconds = 10;
    double probe_seconds = 60;
    // Whether runs that were still queued at the last stop go on.
    bool resume_queued = true;
  };

  RunQueue(Options options, Store& store, EventLog& log, RunObserver& observer);
  ~RunQueue();

  // Recovers from the last stop, and starts the thread. `on_ready` is called once the GPUs are
  // known.
  absl::Status Start(std::function<void()> on_ready);
  // Interrupts the present run, and ends the worker.
  void Stop();

  // From the last look; never touches the driver.
  absl::StatusOr<worker::v1::Inventory> inventory() const;
  bool simulated() const { return options_.environment.has_simulation(); }

  absl::StatusOr<v1::RunSpec> Validate(const v1::RunSpec& spec) const;
  // Returns the run's id.
  absl::StatusOr<std::string> Submit(const v1::RunSpec& spec, const std::string& request_id);
  void Cancel(const std::string& id);

 private:
  struct Entry {
    std::string id;
    v1::RunSpec spec;
    // The schedule that made it, if one did.
    Schedule* schedule = nullptr;
    uint32_t announced_position = 0;
  };

  absl::Status Recover();
  absl::StatusOr<std::string> Enqueue(const v1::RunSpec& spec, const std::string& request_id,
                                      Schedule* schedule);
  void AnnouncePositions();
  void Serve(const std::function<void()>& on_ready);
  std::optional<Entry> WaitForWork(double until);
  void Execute(const Entry& entry);
  v1::Ended Measure(const Entry& entry);
  absl::StatusOr<worker::v1::Job> Begin(const Entry& entry);
  void Remember(const v1::Device& measured);
  void Probe();
  void StartSchedules();
  void ServeSchedules();
  void Tidy();

  Options options_;
  Store& store_;
  EventLog& log_;
  RunObserver& observer_;

  // Only the queue's thread uses these.
  Supervisor supervisor_;
  uint64_t jobs_started_ = 0;
  double last_probe_ = 0;
  double warm_until_ = 0;
  double tidy_at_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<worker::v1::Inventory> inventory_;
  std::deque<Entry> waiting_;
  std::string running_;
  std::atomic<bool> cancel_running_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace gpuferry
