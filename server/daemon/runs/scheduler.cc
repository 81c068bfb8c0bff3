#include "server/daemon/runs/scheduler.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "lib/base/text.h"
#include "lib/model/run.h"
#include "server/daemon/health/health.h"

namespace gpuferry {

std::vector<v1::GpuHealth> Scheduler::GpuHealths() const {
  const absl::StatusOr<worker::v1::Inventory> known = inventory_.Get();
  if (schedules_.empty() || !known.ok()) return {};
  return JudgeGpus(known->environment(), expect_gpus_, store_)
      .value_or(std::vector<v1::GpuHealth>());
}

void Scheduler::RecheckSuspects(const std::vector<v1::GpuHealth>& healths) {
  std::set<std::pair<uint32_t, std::string>> suspects;
  for (const v1::GpuHealth& gpu : healths) {
    if (gpu.suspect()) suspects.emplace(gpu.index(), gpu.run_id());
  }
  if (!std::ranges::includes(rechecked_, suspects)) RecheckSoon();
  rechecked_ = std::move(suspects);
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
      if (schedule.Covers(device)) continue;
      spdlog::warn(
          "a schedule leaves out GPU {}, which is in exclusive-process mode; to include it, "
          "schedule a spec file that lists it in gpus",
          device.index());
    }
    schedule.Start(clock_.Now(), LastRunOf(schedule), std::random_device()());
  }
  // A repair usually comes with a restart.
  for (const v1::GpuHealth& gpu : GpuHealths()) {
    if (gpu.fitness() == v1::FITNESS_UNFIT || gpu.suspect()) RecheckSoon();
  }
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
  const std::vector<v1::GpuHealth> healths = GpuHealths();
  RecheckSuspects(healths);
  const bool lost_gpus = std::ranges::any_of(healths, [](const v1::GpuHealth& gpu) {
    return gpu.cause() == v1::CAUSE_GPU_MISSING && (gpu.suspect() || !gpu.has_run_id());
  });
  const bool unfit = std::ranges::count(healths, v1::FITNESS_UNFIT, &v1::GpuHealth::fitness) > 0;
  bool queued = false;
  for (Schedule& schedule : schedules_) {
    std::vector<v1::Device> devices = queue_.Validate(schedule.spec()).value_or(Admitted()).devices;
    // No job should be starting on such a node, so even an exclusive-process GPU can be checked.
    if ((unfit || lost_gpus) && schedule.spec().has_check())
      std::ranges::for_each(devices, &v1::Device::clear_exclusive_process);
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
