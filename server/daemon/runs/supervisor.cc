#include "server/daemon/runs/supervisor.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>

#include "lib/base/process.h"
#include "lib/base/units.h"
#include "lib/model/errors.h"
#include "lib/model/run.h"

namespace gpuferry {
namespace {

constexpr double kPollSeconds = 0.02;
// A sample can be long, so a worker that has not stopped by then is killed.
constexpr double kStopGraceSeconds = 0.5;
// Releasing many gigabytes of pinned memory takes a while.
constexpr double kExitSeconds = 20;
constexpr double kSuspiciousSilenceSeconds = 10;
// A worker at work on two GPUs is given up sooner, since that only makes the check take them in
// turn.
constexpr double kTwoGpusSilenceSeconds = 2;

// Counts only the time during which it is being read, many times a second. A longer gap means that
// the daemon was stopped too, as in a paused container, and says nothing about the worker.
class Stopwatch {
 public:
  explicit Stopwatch(const Clock& clock) : clock_(clock), last_reading_(clock.Now()) {}

  double Seconds() {
    constexpr double kLongestGapSeconds = 0.1;
    const double now = clock_.Now();
    return seconds_ += std::min(now - std::exchange(last_reading_, now), kLongestGapSeconds);
  }

 private:
  const Clock& clock_;
  double last_reading_;
  double seconds_ = 0;
};

}  // namespace

void Supervisor::KillWorker() {
  if (has_worker()) process_->Kill();
  killed_ = true;
}

bool Supervisor::ReapWorker(double timeout_seconds) {
  if (process_ != nullptr && process_->Wait(timeout_seconds)) process_.reset();
  return process_ == nullptr;
}

void Supervisor::DiscardWorker(WorkerLoss loss) {
  KillWorker();
  spdlog::warn("gave up the worker: {}", NameOf(loss));
  observer_.OnWorkerLost(loss);
}

absl::Status Supervisor::HandleCrash() {
  const std::optional<int> exit = process_->Wait(kStopGraceSeconds);
  DiscardWorker(WorkerLoss::kCrash);
  // Any other signal, such as the OOM killer's, comes from outside.
  constexpr std::array kFaults = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
  if (exit && WIFSIGNALED(*exit) && std::ranges::count(kFaults, WTERMSIG(*exit)) > 0)
    last_symptom_ = v1::CAUSE_WORKER_CRASH;
  return Failure(v1::ERROR_REASON_WORKER_CRASHED,
                 "the worker " + (exit ? DescribeExit(*exit) : "died"),
                 "the next run gets a new worker; dmesg shows whether the system ran out of memory "
                 "or the GPU failed");
}

absl::Status Supervisor::HandleHang(double silent_seconds) {
  DiscardWorker(WorkerLoss::kHang);
  last_symptom_ = v1::CAUSE_HANG;
  return Failure(
      v1::ERROR_REASON_WORKER_HUNG,
      fmt::format("the worker hung: it made no progress for {}, and was killed",
                  FormatSeconds(silent_seconds)),
      "look for Xid errors in dmesg; if one step is really that slow, raise --hang-timeout");
}

absl::Status Supervisor::Send(const worker::v1::Request& request,
                              const std::function<bool()>& give_up) {
  if (has_worker() && process_->Wait(0)) DiscardWorker(WorkerLoss::kCrash);
  for (Stopwatch waited(clock_); !has_worker() && !ReapWorker(kPollSeconds);) {
    if (waited.Seconds() < kExitSeconds && !give_up()) continue;
    return Failure(
        v1::ERROR_REASON_WORKER_STUCK,
        fmt::format("the last worker (process {}) is stuck in the driver and cannot be killed",
                    process_->pid()),
        "look for Xid errors in dmesg; the host may need a reboot");
  }
  if (!has_worker()) {
    absl::StatusOr<std::unique_ptr<WorkerProcess>> launched = launch_();
    // Not the request's fault, even if memory ran out.
    RETURN_IF_ERROR(WithReason(launched.status(), v1::ERROR_REASON_INTERNAL));
    process_ = *std::move(launched);
    killed_ = false;
  }
  return process_->Send(request).ok() ? absl::OkStatus() : HandleCrash();
}

absl::StatusOr<worker::v1::Inventory> Supervisor::Probe(const std::function<bool()>& give_up) {
  worker::v1::Request request;
  request.set_probe(true);
  RETURN_IF_ERROR(Send(request, give_up));
  for (Stopwatch waited(clock_); !give_up();) {
    worker::v1::Reply reply;
    if (!process_->Receive(reply, kPollSeconds).ok()) return HandleCrash();
    if (reply.has_inventory()) return reply.inventory();
    if (waited.Seconds() > hang_seconds_) return HandleHang(hang_seconds_);
  }
  KillWorker();
  return absl::CancelledError("the daemon is stopping");
}

v1::Ended Supervisor::Run(const worker::v1::Job& job, const EventSink& sink,
                          const StopRequest& stop) {
  worker::v1::Request request;
  *request.mutable_job() = job;
  last_gpu_.reset();
  on_two_gpus_ = false;
  last_symptom_.reset();
  if (const absl::Status sent = Send(request, [&] { return stop().has_value(); }); !sent.ok()) {
    return stop().value_or(EndedBy(v1::RUN_STATE_FAILED, sent));
  }

  Stopwatch watch(clock_);
  double last_reply = 0;
  // Once the job has been asked to stop: how it ends, and when the worker is killed.
  std::optional<v1::Ended> ending;
  double kill_at = INFINITY;
  absl::Status stored;
  for (;;) {
    worker::v1::Reply reply;
    const absl::StatusOr<bool> received = process_->Receive(reply, kPollSeconds);
    if (received.value_or(false)) last_reply = watch.Seconds();
    if (reply.has_measuring()) last_gpu_ = reply.measuring();
    if (reply.has_opening_ahead()) last_gpu_.reset();
    if (reply.has_measuring() || reply.has_opening_ahead()) on_two_gpus_ = !last_gpu_;
    const double patience =
        on_two_gpus_ ? std::min(hang_seconds_, kTwoGpusSilenceSeconds) : hang_seconds_;
    if (!received.ok() || watch.Seconds() - last_reply > patience) {
      const absl::Status lost = received.ok() ? HandleHang(patience) : HandleCrash();
      return ending.value_or(EndedBy(v1::RUN_STATE_FAILED, lost));
    }
    if (reply.has_event() && stored.ok()) stored = sink(reply.event());
    if (reply.has_done()) {
      if (reply.done().retire()) DiscardWorker(WorkerLoss::kCudaError);
      // A job that finished before the request to stop reached it keeps its own ending.
      const bool finished = stored.ok() && reply.done().ended().state() != v1::RUN_STATE_CANCELLED;
      return ending && !finished ? *ending : reply.done().ended();
    }
    if (!ending) ending = stored.ok() ? stop() : EndedBy(v1::RUN_STATE_FAILED, stored);
    if (ending && !request.has_cancel()) {
      request.set_cancel(true);
      process_->Send(request).IgnoreError();  // If the worker has gone, Receive says so next.
      kill_at = watch.Seconds() + kStopGraceSeconds;
    }
    if (watch.Seconds() > kill_at) {
      DiscardWorker(WorkerLoss::kCancel);
      // Callers such as Slurm's epilog give up long before the hang timeout.
      if (watch.Seconds() - last_reply > kSuspiciousSilenceSeconds) last_symptom_ = v1::CAUSE_HANG;
      return *ending;
    }
  }
}

}  // namespace gpuferry
