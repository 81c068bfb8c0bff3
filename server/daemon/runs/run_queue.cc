#include "server/daemon/runs/run_queue.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <random>

#include "lib/base/text.h"
#include "lib/model/errors.h"
#include "lib/model/names.h"
#include "lib/model/run.h"

namespace gpuferry {
namespace {

// It starts with a letter, so that no spreadsheet takes it for a number.
std::string NewRunId() {
  constexpr std::string_view kDigits = "0123456789abcdefghjkmnpqrstvwxyz";
  std::random_device random;
  std::string id = "r";
  while (id.size() < 12) id += kDigits[random() % kDigits.size()];
  return id;
}

v1::Ended Interrupted() {
  return EndedBy(v1::RUN_STATE_INTERRUPTED,
                 WithReason(WithHint(absl::AbortedError("the daemon stopped during this run"),
                                     "what was measured is kept; run it again"),
                            v1::ERROR_REASON_DAEMON_STOPPED));
}

v1::Ended Cancelled() {
  return EndedBy(v1::RUN_STATE_CANCELLED, absl::CancelledError("the run was cancelled"));
}

}  // namespace

absl::Status RunQueue::Recover() {
  ASSIGN_OR_RETURN(const std::vector<v1::Run> unfinished, store_.Unfinished());
  const std::lock_guard guard(mutex_);
  for (const v1::Run& run : unfinished) {
    if (run.state() == v1::RUN_STATE_QUEUED && durable_ &&
        run.simulated() == inventory_.simulated()) {
      waiting_.push_back({.id = run.id(),
                          .spec = run.spec(),
                          .caller = CallerOf(run),
                          .announced_position = run.waiting().queue_position()});
    } else {
      spdlog::warn("run {} was interrupted by the last stop", run.id());
      log_.End(run.id(), Interrupted());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Admitted> RunQueue::Validate(const v1::RunSpec& spec) const {
  ASSIGN_OR_RETURN(const worker::v1::Inventory known, inventory_.Get());
  return Admit(spec, known, policy_);
}

absl::StatusOr<std::string> RunQueue::Submit(const v1::RunSpec& spec, const std::string& request_id,
                                             std::function<void(v1::RunState)> on_ended,
                                             const Caller& caller) {
  if (request_id.size() > 128)
    return BadInput("request_id: {} bytes are more than the limit of 128", request_id.size());
  const absl::StatusOr<Admitted> admitted = Validate(spec);
  const std::lock_guard guard(mutex_);
  // A retry gets its run even if the same request would now be refused.
  if (!request_id.empty()) {
    ASSIGN_OR_RETURN(const std::optional<std::string> earlier, store_.FindRequest(request_id));
    if (earlier) return *earlier;
  }
  RETURN_IF_ERROR(admitted.status());
  if (closed_) return Failure(v1::ERROR_REASON_DAEMON_STOPPED, "the daemon is stopping");
  if (waiting_.size() >= policy_.limits.queued_runs) {
    return Failure(v1::ERROR_REASON_QUEUE_FULL,
                   fmt::format("the queue is at this daemon's limit of {}",
                               Counted(policy_.limits.queued_runs, "waiting run")),
                   "try later, cancel a run, or start gpuferryd with a larger --max-queue");
  }
  QueuedRun run{NewRunId(), admitted->spec, std::move(on_ended), caller};
  v1::Event queued;
  queued.set_run_id(run.id);
  queued.set_simulated(inventory_.simulated());
  *queued.mutable_queued()->mutable_spec() = run.spec;
  queued.mutable_queued()->set_scheduled(run.on_scheduled_run_ended != nullptr);
  if (!caller.name.empty()) queued.mutable_queued()->set_user(caller.name);
  RETURN_IF_ERROR(store_.Create(queued, request_id));
  waiting_.push_back(std::move(run));
  AnnouncePositions();
  changed_.notify_all();
  return queued.run_id();
}

void RunQueue::Cancel(const std::string& id) {
  const std::lock_guard guard(mutex_);
  if (id == running_) running_cancelled_ = true;
  const auto run = std::ranges::find(waiting_, id, &QueuedRun::id);
  if (run == waiting_.end()) return;
  observer_.OnRunEnded(run->spec, Cancelled(), 0);
  log_.End(id, Cancelled());
  waiting_.erase(run);
  AnnouncePositions();
}

void RunQueue::AnnouncePositions() {
  observer_.OnQueue(waiting_.size(), !running_.empty());
  // With nothing running, the first is about to start.
  uint32_t position = running_.empty() ? 0 : 1;
  for (QueuedRun& run : waiting_) {
    if (position > 0 && std::exchange(run.announced_position, position) != position) {
      v1::Event event;
      event.mutable_waiting()->set_queue_position(position);
      event.mutable_waiting()->set_reason(
          fmt::format("{} ahead in the queue", Counted(position, "run")));
      log_.Append(run.id, event).IgnoreError();  // A full disk fails the run when it starts.
    }
    ++position;
  }
}

std::optional<QueuedRun> RunQueue::Take(double timeout_seconds) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::duration<double>(timeout_seconds),
                    [this] { return closed_ || !waiting_.empty(); });
  if (closed_ || waiting_.empty()) return std::nullopt;
  QueuedRun run = std::move(waiting_.front());
  waiting_.pop_front();
  running_ = run.id;
  running_cancelled_ = false;
  AnnouncePositions();
  return run;
}

std::optional<v1::Ended> RunQueue::StopRequest() const {
  if (running_cancelled_) return Cancelled();
  if (closed_) return durable_ ? Interrupted() : Cancelled();
  return std::nullopt;
}

void RunQueue::Finish(const QueuedRun& run, const v1::Ended& ended, double seconds) {
  if (run.on_scheduled_run_ended) run.on_scheduled_run_ended(ended.state());
  spdlog::info("run {} ({}) {} after {}{}", run.id, NameOf(ExperimentOf(run.spec)),
               NameOf(ended.state()), FormatSeconds(seconds),
               ended.has_error() ? ": " + Printable(ended.error().message()) : "");
  {
    const std::lock_guard guard(mutex_);
    running_.clear();
    observer_.OnQueue(waiting_.size(), false);
  }
  observer_.OnRunEnded(run.spec, ended, seconds);
  log_.End(run.id, ended);
}

void RunQueue::Close() {
  const std::lock_guard guard(mutex_);
  closed_ = true;
  for (; !durable_ && !waiting_.empty(); waiting_.pop_front())
    log_.End(waiting_.front().id, Cancelled());
  changed_.notify_all();
}

}  // namespace gpuferry
