#include "server/daemon/runs/run_loop.h"

#include <algorithm>

#include "lib/model/times.h"
#include "server/experiments/registry.h"

namespace gpuferry {
RunLoop::RunLoop(const Options& options, WorkerLauncher launch, const Clock& clock, Store& store,
                 EventLog& log, RunObserver& observer)
    : options_(options),
      clock_(clock),
      store_(store),
      inventory_(options.environment),
      health_(options.stale_seconds, inventory_, store),
      queue_(options.policy, options.resume_queued, inventory_, store, log, observer),
      supervisor_(std::move(launch), options.hang_seconds, clock, observer),
      executor_(options.policy, options.scratch_dir, inventory_, store, log, supervisor_, clock),
      scheduler_(options.schedules, queue_, health_, store, clock),
      pruner_(options.retention, store, log, clock) {}

absl::Status RunLoop::Start(std::function<void()> on_ready, std::function<void()> on_cut_off) {
  on_cut_off_ = std::move(on_cut_off);
  RETURN_IF_ERROR(queue_.Recover());
  thread_ = std::thread([this, ready = std::move(on_ready)] { Serve(ready); });
  return absl::OkStatus();
}

void RunLoop::Stop() {
  queue_.Close();
  if (thread_.joinable()) thread_.join();
}

void RunLoop::Serve(const std::function<void()>& on_ready) {
  Probe();
  // The command that started a private daemon is about to need this worker.
  warm_until_ = clock_.Now() + std::min(options_.warm_seconds, 2.0);
  scheduler_.Start();
  on_ready();
  while (!queue_.closed()) {
    const double probe_at =
        std::min(last_probe_ + options_.probe_seconds, scheduler_.NextProbe(last_probe_));
    if (const std::optional<QueuedRun> run = queue_.Take(SecondsUntilDue(probe_at))) {
      Execute(*run);
    } else if (!queue_.closed() && clock_.Now() >= probe_at) {
      Probe();
      if (scheduler_.QueueDueRuns()) warm_until_ = clock_.Now() + 1;
    }
    if (clock_.Now() >= warm_until_) supervisor_.KillWorker();
    pruner_.RunIfDue();
  }
  supervisor_.KillWorker();
  supervisor_.ReapWorker(1);
}

// How long the thread may wait for a run before it has something else to do.
double RunLoop::SecondsUntilDue(double probe_at) {
  constexpr double kReapIntervalSeconds = 0.05;
  double due = std::min(probe_at, pruner_.due_at());
  if (supervisor_.has_worker()) {
    due = std::min(due, warm_until_);
  } else if (!supervisor_.ReapWorker(0)) {
    due = std::min(due, clock_.Now() + kReapIntervalSeconds);
  }
  return due - clock_.Now();
}

void RunLoop::Execute(const QueuedRun& run) {
  // A verdict must not rest on a list of GPUs that is a minute old.
  constexpr double kFreshSeconds = 0.5;
  const double start = clock_.Now();
  if (GivesVerdicts(run.spec) && start - last_probe_ > kFreshSeconds) Probe();
  const v1::Ended ended = executor_.Execute(run, [this] { return queue_.StopRequest(); });
  // In exclusive-process mode, the next job would fail for as long as the worker has its context.
  constexpr double kExitSeconds = 5;
  const bool exclusive = std::ranges::any_of(inventory_.Get()->environment().devices(),
                                             &v1::Device::exclusive_process);
  const bool keep_warm = !exclusive && run.spec.when_busy() != v1::WHEN_BUSY_YIELD &&
                         run.on_scheduled_run_ended == nullptr;
  warm_until_ = clock_.Now() + (keep_warm ? options_.warm_seconds : 0);
  if (!keep_warm) supervisor_.KillWorker();
  if (exclusive) supervisor_.ReapWorker(kExitSeconds);
  queue_.Finish(run, ended, clock_.Now() - start);
  // A private daemon is about to end with its command.
  if (options_.resume_queued) scheduler_.FollowUp(run.id, ended);
  pruner_.MakeDue();
}

void RunLoop::Probe() {
  const absl::StatusOr<worker::v1::Inventory> probed =
      supervisor_.Probe([this] { return queue_.closed(); });
  inventory_.RecordProbe(probed, [this](const v1::Environment& host) {
    const auto take_roll_call = [&](health::Records& records) {
      health::TakeRollCall(
          health::WithMissingGpus(host, records, options_.policy.floors.expect_gpus()),
          TimestampNow(), records);
      return absl::OkStatus();
    };
    // A history that cannot be written says so itself, and makes the node's health unknown.
    store_.ChangeHealth(inventory_.simulated(), take_roll_call).IgnoreError();
  });
  last_probe_ = clock_.Now();
  if (options_.cut_off_seconds <= 0 || queue_.closed()) return;
  const bool reached = probed.ok() && health::ReachesGpus(inventory_.Get()->environment());
  cut_off_since_ = reached ? INFINITY : std::min(cut_off_since_, last_probe_);
  if (last_probe_ - cut_off_since_ >= options_.cut_off_seconds &&
      !std::exchange(was_cut_off_, true))
    on_cut_off_();
}

}  // namespace gpuferry
