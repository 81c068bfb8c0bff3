#include "server/daemon/runs/scheduler.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "lib/base/text.h"
#include "lib/model/run.h"
#include "lib/model/times.h"

namespace gpuferry {

v1::Health Scheduler::Health() const { return health_.Current().value_or(health::Node()).health; }

void Scheduler::RecheckUnknownGpus(const v1::Health& node) {
  std::set<std::string> states;
  for (const v1::GpuHealth& gpu : node.gpus()) {
    if (gpu.fitness() != v1::FITNESS_UNKNOWN || (!gpu.needs_action() && !gpu.has_cleared()))
      continue;
    states.insert(fmt::format("{} {} {} {}", gpu.index(), gpu.suspect(), gpu.needs_action(),
                              UnixSeconds(gpu.spell().start_time())));
  }
  if (!std::ranges::includes(rechecked_, states)) RecheckSoon();
  rechecked_ = std::move(states);
}

void Scheduler::FollowUp(const std::string& run_id, const v1::Ended& ended) {
  const v1::Health node = Health();
  RecheckUnknownGpus(node);
  // A check that its caller stopped has not shown whether the driver would have answered.
  const bool cut_short = ended.state() == v1::RUN_STATE_CANCELLED ||
                         ended.error().reason() == v1::ERROR_REASON_TIMEOUT;
  v1::RunSpec check;
  check.mutable_check();
  check.set_when_busy(v1::WHEN_BUSY_YIELD);
  for (const v1::GpuHealth& gpu : node.gpus()) {
    if (gpu.run_id() == run_id && gpu.fitness() == v1::FITNESS_UNKNOWN &&
        (gpu.cause() == v1::CAUSE_WRONG_DATA || (gpu.cause() == v1::CAUSE_HANG && cut_short)))
      check.add_gpus(std::to_string(gpu.index()));
  }
  if (check.gpus().empty() || run_id == follow_up_id_) return;
  const absl::StatusOr<std::string> id = queue_.Submit(check, "", [](v1::RunState /*state*/) {});
  if (!id.ok()) spdlog::error("a check was refused: {}", Printable(MessageOf(id.status())));
  follow_up_id_ = id.value_or("");
}

// In exclusive-process mode, a job that starts during a check fails. So a fit GPU is checked only
// after the daemon's start, and as often as it takes to stay fit.
bool Scheduler::IsWorthLockingOut(const v1::Device& device, const v1::Health& node) const {
  const auto gpu = std::ranges::find(node.gpus(), device.index(), &v1::GpuHealth::index);
  const absl::Time recently =
      std::max(start_time_, clock_.WallTime() - absl::Seconds(health_.stale_seconds() / 2));
  return node.fitness() == v1::FITNESS_UNFIT || gpu == node.gpus().end() ||
         gpu->fitness() != v1::FITNESS_FIT ||
         absl::UnixEpoch() + absl::Seconds(UnixSeconds(gpu->check_time())) < recently;
}

void Scheduler::RecheckSoon() {
  constexpr double kRecheckSeconds = 10;
  for (Schedule& schedule : schedules_) schedule.RecheckBy(clock_.Now() + kRecheckSeconds);
}

void Scheduler::Start() {
  for (Schedule& schedule : schedules_) {
    const absl::StatusOr<Admitted> admitted = queue_.Validate(schedule.spec());
    if (!admitted.ok())
      spdlog::error("a schedule cannot run: {}", Printable(MessageOf(admitted.status())));
    for (const v1::Device& device : admitted.value_or(Admitted()).devices) {
      if (schedule.Covers(device) || schedule.spec().has_check()) continue;
      spdlog::warn(
          "a schedule leaves out GPU {}, which is in exclusive-process mode; to include it, "
          "schedule a spec file that lists it in gpus",
          device.index());
    }
    schedule.Start(clock_.Now(), LastRunOf(schedule), std::random_device()());
  }
  // A repair usually comes with a restart.
  const v1::Health node = Health();
  for (const v1::GpuHealth& gpu : node.gpus()) {
    if (gpu.fitness() != v1::FITNESS_FIT && gpu.has_verdict()) RecheckSoon();
  }
  RecheckUnknownGpus(node);
}

std::optional<double> Scheduler::LastRunOf(const Schedule& schedule) const {
  v1::ListRunsRequest request;
  request.set_experiment(ExperimentOf(schedule.spec()));
  if (schedule.spec().has_recipe()) request.set_recipe(schedule.spec().recipe());
  request.set_state(v1::RUN_STATE_SUCCEEDED);
  const v1::ListRunsResponse recent = store_.List(request).value_or(v1::ListRunsResponse());
  const auto latest = std::ranges::find_if(recent.runs(), &v1::Run::scheduled);
  if (latest == recent.runs().end()) return std::nullopt;
  const int64_t age = absl::ToUnixSeconds(clock_.WallTime()) - latest->create_time().seconds();
  return clock_.Now() - static_cast<double>(age);
}

double Scheduler::NextProbe(double last_probe) const {
  double next = INFINITY;
  for (const Schedule& schedule : schedules_) next = std::min(next, schedule.NextProbe(last_probe));
  return next;
}

bool Scheduler::QueueDueRuns() {
  if (schedules_.empty()) return false;
  const v1::Health node = Health();
  RecheckUnknownGpus(node);
  const bool lost_gpus = std::ranges::any_of(node.gpus(), [](const v1::GpuHealth& gpu) {
    return gpu.cause() == v1::CAUSE_GPU_MISSING && gpu.fitness() != v1::FITNESS_UNFIT;
  });
  bool queued = false;
  for (Schedule& schedule : schedules_) {
    std::vector<v1::Device> devices = queue_.Validate(schedule.spec()).value_or(Admitted()).devices;
    for (v1::Device& device : devices) {
      if (schedule.spec().has_check() && (lost_gpus || IsWorthLockingOut(device, node)))
        device.clear_exclusive_process();
    }
    const std::optional<v1::RunSpec> due = schedule.Due(clock_.Now(), devices, lost_gpus);
    if (!due) continue;
    const auto on_ended = [&schedule, spec = *due](auto state) { schedule.Ended(spec, state); };
    const absl::Status status = queue_.Submit(*due, "", on_ended).status();
    if (!status.ok())
      spdlog::error("a scheduled run was refused: {}", Printable(MessageOf(status)));
    queued = queued || status.ok();
  }
  return queued;
}

}  // namespace gpuferry
