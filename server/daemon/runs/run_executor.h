#pragma once

#include "server/daemon/runs/admission.h"
#include "server/daemon/runs/device_inventory.h"
#include "server/daemon/runs/event_log.h"
#include "server/daemon/runs/run_queue.h"
#include "server/daemon/runs/supervisor.h"

namespace gpuferry {

// Turns a queued run into a job for the worker, and stores the events that come back.
class RunExecutor {
 public:
  // `scratch_dir` is for a run's temporary files.
  RunExecutor(Policy policy, std::string scratch_dir, DeviceInventory& inventory, Store& store,
              EventLog& log, Supervisor& supervisor, const Clock& clock)
      : policy_(std::move(policy)),
        scratch_dir_(std::move(scratch_dir)),
        inventory_(inventory),
        store_(store),
        log_(log),
        supervisor_(supervisor),
        clock_(clock) {}

  // Returns the run's ending, which the caller stores. The spec's timeout is added to `stop`.
  v1::Ended Execute(const QueuedRun& queued, const Supervisor::StopRequest& stop);

 private:
  // These apply each event that they store to `run`.
  v1::Ended Measure(v1::Run& run, const Caller& caller, const Supervisor::StopRequest& stop);
  absl::StatusOr<worker::v1::Job> Start(v1::Run& run);
  // After a job that ended in `error`: adds a finding on the GPU that it was using, if the worker
  // could not, or if health has to know which it was.
  absl::Status NameLastGpu(const v1::RunError& error, v1::Run& run);
  absl::Status Append(v1::Run& run, const v1::Event& event);
  absl::Status Append(v1::Run& run, const v1::Finding& finding);

  const Policy policy_;
  const std::string scratch_dir_;
  DeviceInventory& inventory_;
  Store& store_;
  EventLog& log_;
  Supervisor& supervisor_;
  const Clock& clock_;
  uint64_t jobs_started_ = 0;
};

}  // namespace gpuferry
