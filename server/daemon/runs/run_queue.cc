#include "server/daemon/runs/run_queue.h"

#include <absl/time/clock.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/model/errors.h"
#include "common/model/names.h"
#include "common/model/run.h"

namespace gpuferry {
namespace {

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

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

v1::Ended TimedOut(double seconds, const std::string& waiting_for) {
  if (waiting_for.empty()) {
    return EndedBy(v1::RUN_STATE_FAILED,
                   Failure(v1::ERROR_REASON_TIMEOUT,
                           fmt::format("the run passed its timeout of {}", FormatSeconds(seconds)),
                           "raise --timeout, or measure fewer cases"));
  }
  return EndedBy(v1::RUN_STATE_BUSY, Failure(v1::ERROR_REASON_GPU_BUSY,
                                             fmt::format("still waiting after {}: {}",
                                                         FormatSeconds(seconds), waiting_for),
                                             "try later, or with a longer --timeout"));
}

Supervisor::Options Observed(Supervisor::Options options, RunObserver& observer) {
  options.on_loss = [&observer](const std::string& reason) {
    spdlog::warn("gave up the worker: {}", reason);
    observer.OnWorkerLost(reason);
  };
  return options;
}

}  // namespace

RunQueue::RunQueue(Options options, Store& store, EventLog& log, RunObserver& observer)
    : options_(std::move(options)),
      store_(store),
      log_(log),
      observer_(observer),
      supervisor_(Observed(options_.worker, observer)) {}

RunQueue::~RunQueue() { Stop(); }

absl::Status RunQueue::Start(std::function<void()> on_ready) {
  RETURN_IF_ERROR(Recover());
  thread_ = std::thread([this, ready = std::move(on_ready)] { Serve(ready); });
  return absl::OkStatus();
}

void RunQueue::Stop() {
  {
    const std::lock_guard guard(mutex_);
    stopping_ = true;
    while (!options_.resume_queued && !waiting_.empty()) {
      log_.End(waiting_.front().id, Cancelled());
      waiting_.pop_front();
    }
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

absl::Status RunQueue::Recover() {
  ASSIGN_OR_RETURN(const std::vector<v1::Run> unfinished, store_.Unfinished());
  const std::lock_guard guard(mutex_);
  for (const v1::Run& run : unfinished) {
    if (run.state() == v1::RUN_STATE_QUEUED && options_.resume_queued &&
        run.simulated() == simulated()) {
      waiting_.push_back({.id = run.id(),
                          .spec = run.spec(),
                          .announced_position = run.waiting().queue_position()});
    } else {
      spdlog::warn("run {} was interrupted by the last stop", run.id());
      log_.End(run.id(), Interrupted());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<worker::v1::Inventory> RunQueue::inventory() const {
  const std::lock_guard guard(mutex_);
  if (!inventory_)
    return Failure(v1::ERROR_REASON_DAEMON_STARTING, "the daemon is still looking for its GPUs");
  return *inventory_;
}

absl::StatusOr<v1::RunSpec> RunQueue::Validate(const v1::RunSpec& spec) const {
  ASSIGN_OR_RETURN(const worker::v1::Inventory known, inventory());
  ASSIGN_OR_RETURN(Admitted admitted, Admit(spec, known, options_.policy));
  return std::move(admitted.spec);
}

absl::StatusOr<std::string> RunQueue::Submit(const v1::RunSpec& spec,
                                             const std::string& request_id) {
  if (request_id.size() > 128)
    return BadInput("request_id: {} bytes are more than the limit of 128", request_id.size());
  return Enqueue(spec, request_id, nullptr);
}

absl::StatusOr<std::string> RunQueue::Enqueue(const v1::RunSpec& spec,
                                              const std::string& request_id, Schedule* schedule) {
  const absl::StatusOr<v1::RunSpec> resolved = Validate(spec);
  const std::lock_guard guard(mutex_);
  // A retry gets its run even if the same request would now be refused.
  if (!request_id.empty()) {
    ASSIGN_OR_RETURN(const std::optional<std::string> earlier, store_.FindRequest(request_id));
    if (earlier) return *earlier;
  }
  RETURN_IF_ERROR(resolved.status());
  if (stopping_) return Failure(v1::ERROR_REASON_DAEMON_STOPPED, "the daemon is stopping");
  if (waiting_.size() >= options_.policy.limits.queued_runs) {
    return Failure(v1::ERROR_REASON_QUEUE_FULL,
                   fmt::format("the queue is at this daemon's limit of {}",
                               Counted(options_.policy.limits.queued_runs, "waiting run")),
                   "try later, cancel a run, or start gpuferryd with a larger --max-queue");
  }
  v1::Event queued;
  queued.set_run_id(NewRunId());
  queued.set_simulated(simulated());
  *queued.mutable_queued()->mutable_spec() = *resolved;
  queued.mutable_queued()->set_scheduled(schedule != nullptr);
  RETURN_IF_ERROR(store_.Create(queued, request_id));
  waiting_.push_back({.id = queued.run_id(), .spec = *resolved, .schedule = schedule});
  AnnouncePositions();
  changed_.notify_all();
  return queued.run_id();
}

void RunQueue::Cancel(const std::string& id) {
  const std::lock_guard guard(mutex_);
  if (id == running_) cancel_running_ = true;
  const auto entry = std::ranges::find(waiting_, id, &Entry::id);
  if (entry == waiting_.end()) return;
  observer_.OnRunEnded(entry->spec, Cancelled(), 0);
  log_.End(id, Cancelled());
  waiting_.erase(entry);
  AnnouncePositions();
}

void RunQueue::AnnouncePositions() {
  observer_.OnQueue(waiting_.size(), !running_.empty());
  // With nothing running, the first is about to start.
  uint32_t position = running_.empty() ? 0 : 1;
  for (Entry& entry : waiting_) {
    if (position > 0 && std::exchange(entry.announced_position, position) != position) {
      v1::Event event;
      event.mutable_waiting()->set_queue_position(position);
      event.mutable_waiting()->set_reason(
          fmt::format("{} ahead in the queue", Counted(position, "run")));
      log_.Append(entry.id, event).IgnoreError();  // A full disk fails the run when it starts.
    }
    ++position;
  }
}

void RunQueue::Serve(const std::function<void()>& on_ready) {
  Probe();
  warm_until_ = Now() + std::min(options_.warm_seconds, 2.0);
  StartSchedules();
  on_ready();
  while (!stopping_) {
    double look_at = last_probe_ + options_.probe_seconds;
    for (const Schedule& schedule : options_.schedules)
      look_at = std::min(look_at, schedule.NextLook(last_probe_));
    if (const std::optional<Entry> entry = WaitForWork(
            std::min({look_at, tidy_at_, supervisor_.has_worker() ? warm_until_ : look_at}))) {
      Execute(*entry);
    } else if (!stopping_ && Now() >= look_at) {
      Probe();
      ServeSchedules();
    }
    if (Now() >= warm_until_) supervisor_.Dismiss();
    if (Now() >= tidy_at_) Tidy();
  }
  supervisor_.Dismiss();
  supervisor_.AwaitExit(1);
}

std::optional<RunQueue::Entry> RunQueue::WaitForWork(double until) {
  if (!supervisor_.has_worker() && !supervisor_.AwaitExit(0)) until = std::min(until, Now() + 0.05);
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::duration<double>(until - Now()),
                    [this] { return stopping_ || !waiting_.empty(); });
  if (stopping_ || waiting_.empty()) return std::nullopt;
  Entry entry = std::move(waiting_.front());
  waiting_.pop_front();
  running_ = entry.id;
  cancel_running_ = false;
  AnnouncePositions();
  return entry;
}

void RunQueue::Execute(const Entry& entry) {
  const double start = Now();
  const v1::Ended ended = Measure(entry);
  const bool leaves_at_once =
      entry.spec.when_busy() == v1::WHEN_BUSY_YIELD || entry.schedule != nullptr;
  warm_until_ = Now() + (leaves_at_once ? 0 : options_.warm_seconds);
  if (leaves_at_once) supervisor_.Dismiss();
  if (entry.schedule != nullptr) entry.schedule->Ended(entry.spec, ended.state());
  spdlog::info("run {} ({}) {} after {}{}", entry.id, NameOf(ExperimentOf(entry.spec)),
               NameOf(ended.state()), FormatSeconds(Now() - start),
               ended.has_error() ? ": " + Printable(ended.error().message()) : "");
  {
    const std::lock_guard guard(mutex_);
    running_.clear();
    observer_.OnQueue(waiting_.size(), false);
  }
  observer_.OnRunEnded(entry.spec, ended, Now() - start);
  log_.End(entry.id, ended);
  observer_.OnHistoryChanged();
  tidy_at_ = 0;
}

// The machine may have changed while the run waited, so it is admitted again.
absl::StatusOr<worker::v1::Job> RunQueue::Begin(const Entry& entry) {
  ASSIGN_OR_RETURN(const worker::v1::Inventory known, inventory());
  ASSIGN_OR_RETURN(const Admitted run, Admit(entry.spec, known, options_.policy));
  if (const uint64_t available = ReadHostFacts().available_bytes;
      !simulated() && run.needs.host_bytes > available) {
    return WithHint(Error(absl::StatusCode::kResourceExhausted,
                          "the run needs {} of host memory, and only {} is available now",
                          FormatBytes(run.needs.host_bytes), FormatBytes(available)),
                    "use smaller sizes, or try later");
  }
  worker::v1::Job job;
  *job.mutable_spec() = entry.spec;
  job.set_ordinal(jobs_started_++);
  job.set_data_dir(options_.policy.data_dir);
  job.set_scratch_dir(options_.scratch_dir);
  for (v1::Device device : run.devices) {
    device.clear_link();
    device.clear_used_by();
    *job.add_devices() = device;
    if (!entry.spec.has_check()) continue;
    ASSIGN_OR_RETURN(const std::optional<v1::CheckRecord> reference,
                     store_.Reference(device.uuid()));
    if (reference) *job.add_references() = *reference;
  }
  v1::Event event;
  v1::Environment& environment = *event.mutable_started()->mutable_environment() =
      known.environment();
  *environment.mutable_devices() = job.devices();
  RETURN_IF_ERROR(log_.Append(entry.id, event));

  // A check must not pass on the GPUs that are left when one has fallen off the bus.
  for (const v1::Device& device : known.environment().devices()) {
    const absl::Status problem = ProblemOf(device);
    if (!entry.spec.has_check() || ReasonOf(problem) != v1::ERROR_REASON_GPU_LOST) continue;
    Findings findings(device.index());
    findings
        .Add("gpu_lost", fmt::format("GPU {}: {}.", device.index(), MessageOf(problem)),
             v1::SEVERITY_FAILURE)
        .Advise(HintOf(problem))
        .SkipReason(v1::ERROR_REASON_GPU_LOST);
    *event.mutable_finding() = findings.list()[0];
    RETURN_IF_ERROR(log_.Append(entry.id, event));
  }
  return job;
}

v1::Ended RunQueue::Measure(const Entry& entry) {
  const absl::StatusOr<worker::v1::Job> job = Begin(entry);
  if (!job.ok()) return EndedBy(v1::RUN_STATE_FAILED, job.status());
  const double deadline = Now() + entry.spec.timeout_seconds();
  std::string waiting_for;
  const auto store = [&](const v1::Event& event) {
    waiting_for = event.waiting().reason();
    if (event.has_device()) Remember(event.device());
    return log_.Append(entry.id, event);
  };
  return supervisor_.Run(*job, store, [&]() -> std::optional<v1::Ended> {
    if (cancel_running_) return Cancelled();
    if (stopping_) return options_.resume_queued ? Interrupted() : Cancelled();
    if (Now() > deadline) return TimedOut(entry.spec.timeout_seconds(), waiting_for);
    return std::nullopt;
  });
}

// Keeps what only a run can find out about a GPU.
void RunQueue::Remember(const v1::Device& measured) {
  const std::lock_guard guard(mutex_);
  if (!inventory_) return;
  for (v1::Device& device : *inventory_->mutable_environment()->mutable_devices()) {
    if (device.uuid() != measured.uuid()) continue;
    if (measured.has_link()) *device.mutable_link() = measured.link();
    if (measured.has_copy_engines()) device.set_copy_engines(measured.copy_engines());
  }
  observer_.OnInventory(*inventory_);
}

void RunQueue::Probe() {
  const absl::StatusOr<worker::v1::Inventory> seen =
      supervisor_.Probe([this] { return stopping_.load(); });
  last_probe_ = Now();
  worker::v1::Inventory fresh = seen.value_or(worker::v1::Inventory());
  if (!seen.ok()) SetProblem(WithContext("cannot look at the GPUs", seen.status()), fresh);
  fresh.mutable_environment()->MergeFrom(options_.environment);

  std::unique_lock lock(mutex_);
  // One lost worker does not make the GPUs go away.
  if (!seen.ok() && inventory_ && !inventory_->has_problem()) return;
  const worker::v1::Inventory before =
      std::exchange(inventory_, fresh).value_or(worker::v1::Inventory());
  if (fresh.problem() != before.problem() && fresh.has_problem())
    spdlog::error("{}", Printable(fresh.problem_detail().message()));
  observer_.OnInventory(fresh);
  lock.unlock();
  for (const v1::Device& device : before.environment().devices()) Remember(device);
  observer_.OnHistoryChanged();
}

void RunQueue::StartSchedules() {
  for (Schedule& schedule : options_.schedules) {
    if (const absl::Status valid = Validate(schedule.spec()).status(); !valid.ok())
      spdlog::error("a schedule cannot run: {}", Printable(MessageOf(valid)));
    v1::ListRunsRequest request;
    request.set_experiment(ExperimentOf(schedule.spec()));
    if (schedule.spec().has_recipe()) request.set_recipe(schedule.spec().recipe());
    request.set_state(v1::RUN_STATE_SUCCEEDED);
    std::optional<double> last_run;
    const v1::ListRunsResponse recent = store_.List(request).value_or(v1::ListRunsResponse());
    const auto latest = std::ranges::find_if(recent.runs(), &v1::Run::scheduled);
    if (latest != recent.runs().end())
      last_run = Now() - static_cast<double>(absl::ToUnixSeconds(absl::Now()) -
                                             latest->create_time().seconds());
    schedule.Start(Now(), last_run, std::random_device()());
  }
}

void RunQueue::ServeSchedules() {
  const worker::v1::Inventory known = inventory().value_or(worker::v1::Inventory());
  for (Schedule& schedule : options_.schedules) {
    const absl::StatusOr<Admitted> covered = Admit(schedule.spec(), known, options_.policy);
    const std::optional<v1::RunSpec> due =
        schedule.Due(Now(), covered.ok() ? covered->devices : std::vector<v1::Device>());
    if (!due) continue;
    if (const absl::Status queued = Enqueue(*due, "", &schedule).status(); !queued.ok()) {
      spdlog::error("a scheduled run was refused: {}", Printable(MessageOf(queued)));
    } else {
      warm_until_ = Now() + 1;
    }
  }
}

void RunQueue::Tidy() {
  const bool stored = log_.RetryEndings();
  const absl::StatusOr<bool> pruned = store_.Prune(options_.retention);
  if (!pruned.ok())
    spdlog::error("cannot prune the history: {}", Printable(MessageOf(pruned.status())));
  if (pruned.value_or(false)) observer_.OnHistoryChanged();
  tidy_at_ = Now() + (pruned.value_or(false) ? 0 : stored ? 3600 : 1);
}

}  // namespace gpuferry
