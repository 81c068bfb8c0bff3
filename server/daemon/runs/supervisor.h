#pragma once

#include "lib/base/clock.h"
#include "server/daemon/runs/run_observer.h"
#include "server/daemon/runs/worker_process.h"

namespace gpuferry {

// Starts a worker when one is needed, watches it, and replaces it. For one thread at a time.
class Supervisor {
 public:
  // Polled many times a second. Once it returns an ending, the job is stopped and ends that way.
  using StopRequest = std::function<std::optional<v1::Ended>()>;
  // An error stops the job, and fails it.
  using EventSink = std::function<absl::Status(const v1::Event&)>;

  // A worker that sends nothing for `hang_seconds` counts as hung.
  Supervisor(WorkerLauncher launch, double hang_seconds, const Clock& clock, RunObserver& observer)
      : launch_(std::move(launch)),
        hang_seconds_(hang_seconds),
        clock_(clock),
        observer_(observer) {}

  absl::StatusOr<worker::v1::Inventory> Probe(const std::function<bool()>& give_up);
  v1::Ended Run(const worker::v1::Job& job, const EventSink& sink, const StopRequest& stop);

  // The GPU that the latest job had turned to, if any.
  std::optional<uint32_t> last_gpu() const { return last_gpu_; }
  // Whether that job ended while it measured one GPU and opened another, so that it names neither.
  bool ended_on_two_gpus() const { return on_two_gpus_; }
  // Set if that job's worker crashed by itself, hung, or had long been silent when it was stopped.
  std::optional<v1::Cause> last_symptom() const { return last_symptom_; }

  bool has_worker() const { return process_ != nullptr && !killed_; }
  // This frees the worker's GPU memory and contexts.
  void KillWorker();
  // Waits for a killed worker to exit. True if there is no worker process left.
  bool ReapWorker(double timeout_seconds);

 private:
  absl::Status Send(const worker::v1::Request& request, const std::function<bool()>& give_up);
  void DiscardWorker(WorkerLoss loss);
  // Each discards the worker, and returns the error for its job.
  absl::Status HandleCrash();
  absl::Status HandleHang(double silent_seconds);

  WorkerLauncher launch_;
  double hang_seconds_;
  const Clock& clock_;
  RunObserver& observer_;
  std::unique_ptr<WorkerProcess> process_;
  bool killed_ = false;
  std::optional<uint32_t> last_gpu_;
  bool on_two_gpus_ = false;
  std::optional<v1::Cause> last_symptom_;
};

}  // namespace gpuferry
