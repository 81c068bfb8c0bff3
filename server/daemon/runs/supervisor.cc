#include "server/daemon/runs/supervisor.h"

#include <unistd.h>

#include <chrono>
#include <csignal>

#include "common/base/units.h"
#include "common/model/errors.h"
#include "common/model/run.h"

namespace gpuferry {
namespace {

constexpr int kPollMs = 20;
// A sample can be long, so a worker that has not stopped by then is killed.
constexpr double kStopGraceSeconds = 0.5;
// Releasing many gigabytes of pinned memory takes a while.
constexpr double kExitSeconds = 20;

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace

void Supervisor::Dismiss() {
  channel_.reset();
  if (process_) process_->Signal(SIGKILL);
}

bool Supervisor::AwaitExit(double seconds) {
  if (process_ && process_->Wait(seconds)) process_.reset();
  return !process_;
}

absl::Status Supervisor::Send(const worker::v1::Request& request,
                              const std::function<bool()>& give_up) {
  if (channel_ && process_->Wait(0))
    Lose(absl::UnavailableError("it died while idle")).IgnoreError();
  for (const Stopwatch waited; !channel_ && !AwaitExit(kPollMs / 1e3);) {
    if (waited.seconds() < kExitSeconds && !give_up()) continue;
    return Failure(
        v1::ERROR_REASON_DRIVER_STUCK,
        fmt::format("the last worker (process {}) is stuck in the driver and cannot be killed",
                    process_->pid()),
        "look for Xid errors in dmesg; the host may need a reboot");
  }
  if (!channel_) {
    ASSIGN_OR_RETURN(auto ends, SocketPair());
    ASSIGN_OR_RETURN(process_,
                     Process::Start({.arguments = options_.command,
                                     .descriptors = {{kWorkerChannelFd, ends.second.get()},
                                                     {STDOUT_FILENO, STDERR_FILENO}},
                                     .own_process_group = true}));
    channel_.emplace(std::move(ends.first));
  }
  const absl::Status sent = channel_->Send(request);
  return sent.ok() ? sent : Lose(sent);
}

absl::Status Supervisor::Lose(const absl::Status& failure) {
  const std::optional<int> exit = failure.ok() ? std::nullopt : process_->Wait(kStopGraceSeconds);
  Dismiss();
  options_.on_loss(failure.ok() ? "hang" : "crash");
  if (failure.ok()) {
    return Failure(
        v1::ERROR_REASON_WORKER_HUNG,
        fmt::format("the worker hung: it made no progress for {}, and was killed",
                    FormatSeconds(options_.hang_seconds)),
        "look for Xid errors in dmesg; if one step is really that slow, raise --hang-timeout");
  }
  return Failure(v1::ERROR_REASON_WORKER_CRASHED,
                 fmt::format("the worker {}", exit ? DescribeExit(*exit) : "died"),
                 "the next run gets a new worker; dmesg shows whether the system ran "
                 "out of memory or the GPU failed");
}

absl::StatusOr<worker::v1::Inventory> Supervisor::Probe(const std::function<bool()>& give_up) {
  worker::v1::Request request;
  request.set_probe(true);
  RETURN_IF_ERROR(Send(request, give_up));
  for (const Stopwatch silence; !give_up();) {
    worker::v1::Reply reply;
    const absl::StatusOr<bool> received = channel_->Receive(reply, kPollMs);
    if (reply.has_inventory()) return reply.inventory();
    if (!received.ok() || silence.seconds() > options_.hang_seconds) return Lose(received.status());
  }
  Dismiss();
  return absl::CancelledError("the daemon is stopping");
}

v1::Ended Supervisor::Run(const worker::v1::Job& job, const EventSink& sink,
                          const StopRequest& stop) {
  worker::v1::Request request;
  *request.mutable_job() = job;
  if (const absl::Status sent = Send(request, [&] { return stop().has_value(); }); !sent.ok()) {
    return stop().value_or(EndedBy(v1::RUN_STATE_FAILED, sent));
  }
  Stopwatch silence;
  std::optional<v1::Ended> ending;
  std::optional<Stopwatch> stopping;
  absl::Status stored;
  for (;;) {
    worker::v1::Reply reply;
    const absl::StatusOr<bool> received = channel_->Receive(reply, kPollMs);
    if (received.value_or(false)) silence = {};
    if (!received.ok() || silence.seconds() > options_.hang_seconds)
      return ending.value_or(EndedBy(v1::RUN_STATE_FAILED, Lose(received.status())));
    if (reply.has_event() && stored.ok()) stored = sink(reply.event());
    if (reply.has_done()) {
      if (reply.done().retire()) {
        Dismiss();
        options_.on_loss("cuda-error");
      }
      // A job that finished before the request to stop reached it keeps its own ending.
      const bool overtaken = stored.ok() && reply.done().ended().state() != v1::RUN_STATE_CANCELLED;
      return ending && !overtaken ? *ending : reply.done().ended();
    }
    if (!ending) ending = stored.ok() ? stop() : EndedBy(v1::RUN_STATE_FAILED, stored);
    if (ending && !stopping) {
      request.set_cancel(true);
      channel_->Send(request).IgnoreError();  // If the worker has gone, Receive says so next.
      stopping.emplace();
    }
    if (stopping && stopping->seconds() > kStopGraceSeconds) {
      Dismiss();
      options_.on_loss("cancel");
      return *ending;
    }
  }
}

}  // namespace gpuferry
