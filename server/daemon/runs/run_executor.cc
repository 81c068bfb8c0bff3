#include "server/daemon/runs/run_executor.h"

#include <algorithm>

#include "lib/model/causes.h"
#include "lib/model/checks.h"
#include "lib/model/errors.h"
#include "lib/model/run.h"
#include "server/experiments/core/evidence.h"
#include "server/experiments/registry.h"

namespace gpuferry {
namespace {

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

absl::Status CheckFreeMemory(uint64_t bytes) {
  const uint64_t available = ReadHostFacts().available_bytes;
  if (bytes <= available) return absl::OkStatus();
  return Failure(v1::ERROR_REASON_OUT_OF_RESOURCES,
                 fmt::format("the run needs {} of host memory, and only {} is available now",
                             FormatBytes(bytes), FormatBytes(available)),
                 "use smaller sizes, or try later");
}

v1::Device IdentityOf(const v1::Device& device) {
  v1::Device identity;
  identity.set_index(device.index());
  identity.set_uuid(device.uuid());
  identity.set_name(device.name());
  if (device.has_pci_bus_id()) identity.set_pci_bus_id(device.pci_bus_id());
  if (device.has_serial()) identity.set_serial(device.serial());
  if (device.maybe_dead()) identity.set_maybe_dead(true);
  if (device.has_problem()) SetProblem(ProblemOf(device), identity);
  return identity;
}

// The worker measures these again.
v1::Device WithoutPresentState(v1::Device device) {
  device.clear_link();
  for (v1::Hop& hop : *device.mutable_path()) hop.clear_link();
  device.clear_used_by();
  device.clear_occupancy();
  return device;
}

// Whether the run has given the GPU a verdict, or has said why not.
bool IsSettled(const v1::Run& run, uint32_t gpu) {
  return std::ranges::any_of(run.findings(), [&](const v1::Finding& finding) {
    return finding.gpu() == gpu && (finding.has_verdict() || finding.has_skip_reason());
  });
}

// How a check goes on after its worker had to end on one GPU, because of an error or to free the
// GPU for another process: with the GPUs that are left, and what was measured on the others.
// It opens them in turn, so that a fault has one GPU's name. `so_far` has `job`'s events.
worker::v1::Job Remainder(const worker::v1::Job& job, const std::vector<v1::Event>& so_far,
                          const v1::Run& run) {
  worker::v1::Job next = job;
  next.set_open_ahead(false);
  v1::Run& finished = *next.mutable_finished();
  std::map<uint32_t, v1::Device> measured;
  for (const v1::Device& device : finished.environment().devices())
    measured[device.index()] = device;
  for (const v1::Event& event : so_far) {
    if (event.has_measurement()) *finished.add_measurements() = event.measurement();
    if (event.has_device()) measured[event.device().index()] = event.device();
  }
  next.clear_devices();
  for (const v1::Device& device : job.devices()) {
    if (!IsSettled(run, device.index()) && !measured.contains(device.index()))
      *next.add_devices() = device;
  }
  finished.mutable_environment()->clear_devices();
  for (const auto& [index, device] : measured) {
    if (!IsSettled(run, index)) *finished.mutable_environment()->add_devices() = device;
  }
  return next;
}

// A GPU that is still to be measured counts for more than one that only lacks its verdict.
int WorkIn(const worker::v1::Job& job) {
  return 2 * job.devices_size() + job.finished().environment().devices_size();
}

// A check that took several workers ends as the worst of their jobs did. Higher is worse.
int RankOfEnding(const v1::Ended& ended) {
  if (ended.error().fault() == v1::FAULT_GPU) return 3;
  if (ended.state() == v1::RUN_STATE_BUSY) return 0;
  return ended.state() == v1::RUN_STATE_SUCCEEDED ? 1 : 2;
}

// Why a check that found no GPU to measure fails.
absl::Status NothingToMeasure(const std::vector<v1::Finding>& census,
                              const worker::v1::Inventory& known) {
  if (std::ranges::count(census, v1::VERDICT_FAIL, &v1::Finding::verdict) > 0)
    return Failure(v1::ERROR_REASON_GPU_LOST, "no GPU is left to check");
  RETURN_IF_ERROR(ProblemOf(known));
  return Failure(v1::ERROR_REASON_CUDA_UNUSABLE, "none of the run's GPUs can be used any more",
                 "'gpuferry devices' says why");
}

}  // namespace

v1::Ended RunExecutor::Execute(const QueuedRun& queued, const Supervisor::StopRequest& stop) {
  v1::Run run;
  run.set_id(queued.id);
  *run.mutable_spec() = queued.spec;
  v1::Ended ended = Measure(run, queued.caller, stop);
  run.set_state(ended.state());
  // Only the daemon has seen the census and every worker. A client can do without the answer, so a
  // history that has just filled up does not fail the run for it.
  if (const std::optional<v1::Finding> answer = AnswerOf(run)) Append(run, *answer).IgnoreError();
  return ended;
}

v1::Ended RunExecutor::Measure(v1::Run& run, const Caller& caller,
                               const Supervisor::StopRequest& stop) {
  const v1::RunSpec& spec = run.spec();
  absl::StatusOr<worker::v1::Job> job = Start(run);
  if (!job.ok()) return EndedBy(v1::RUN_STATE_FAILED, job.status());
  if (!caller.is_operator) job->set_only_beside_uid(caller.uid.value_or(UINT32_MAX));
  const bool resumable = GivesVerdicts(spec) && job->devices_size() > 1;
  const double deadline = clock_.Now() + spec.timeout_seconds();
  std::string waiting_for;
  std::vector<v1::Event> events;
  const auto store = [&](const v1::Event& event) {
    waiting_for = event.waiting().reason();
    if (event.has_device()) inventory_.RecordRun(event.device());
    if (resumable) events.push_back(event);
    return event.has_finding() ? Append(run, event.finding()) : Append(run, event);
  };
  const auto stop_or_time_out = [&] {
    std::optional<v1::Ended> ending = stop();
    if (!ending && clock_.Now() > deadline) ending = TimedOut(spec.timeout_seconds(), waiting_for);
    return ending;
  };

  std::optional<v1::Ended> worst;
  job->set_open_ahead(resumable);
  for (;;) {
    const int work = WorkIn(*job);
    const v1::Ended last = supervisor_.Run(*job, store, stop_or_time_out);
    if (supervisor_.ended_on_two_gpus() && !stop_or_time_out()) {
      *job = Remainder(*job, std::exchange(events, {}), run);
      continue;
    }
    if (!worst || RankOfEnding(last) > RankOfEnding(*worst)) worst = last;
    if (!NameLastGpu(last.error(), run).ok()) break;
    if (!resumable || !last.has_error() || stop_or_time_out()) break;
    // A worker that gave way to another process still holds a context on that GPU.
    if (spec.when_busy() == v1::WHEN_BUSY_YIELD) supervisor_.KillWorker();
    if (supervisor_.has_worker()) break;
    *job = Remainder(*job, std::exchange(events, {}), run);
    if (WorkIn(*job) == 0 || WorkIn(*job) >= work) break;
  }
  return worst.value_or(v1::Ended());
}

absl::Status RunExecutor::NameLastGpu(const v1::RunError& error, v1::Run& run) {
  const std::optional<uint32_t> gpu = supervisor_.last_gpu();
  if (!gpu || IsSettled(run, *gpu)) return absl::OkStatus();
  // Another run may crash or stall because of what it asks for.
  std::optional<v1::Cause> cause =
      run.spec().check().standard() ? supervisor_.last_symptom() : std::nullopt;
  if (error.reason() == v1::ERROR_REASON_GPU_ERROR) cause = v1::CAUSE_GPU_ERROR;
  const bool died = error.reason() == v1::ERROR_REASON_WORKER_CRASHED ||
                    error.reason() == v1::ERROR_REASON_WORKER_HUNG;
  if (!cause && !(died && GivesVerdicts(run.spec()) && run.environment().devices_size() > 1))
    return absl::OkStatus();
  v1::ErrorDetail detail;
  detail.set_reason(error.reason());
  detail.set_message(error.message());
  v1::Finding finding = LeftOut(*gpu, detail);
  if (cause) finding.set_likely_cause(*cause);
  return Append(run, finding);
}

absl::Status RunExecutor::Append(v1::Run& run, const v1::Event& event) {
  RETURN_IF_ERROR(log_.Append(run.id(), event));
  ApplyEvent(event, run);
  // Timelines are most of a large run's size, and no answer uses them.
  if (event.has_measurement()) {
    google::protobuf::RepeatedPtrField<v1::PhaseSpan>().Swap(
        run.mutable_measurements()->rbegin()->mutable_timeline());
  }
  return absl::OkStatus();
}

absl::Status RunExecutor::Append(v1::Run& run, const v1::Finding& finding) {
  v1::Event event;
  *event.mutable_finding() = finding;
  if (finding.verdict() <= v1::VERDICT_PASS) return Append(run, event);
  if (NeedsAction(finding.verdict(), finding.likely_cause()) &&
      finding.usual().has_slower_since_time())
    *event.mutable_finding()->mutable_bad_since_time() = finding.usual().slower_since_time();
  const std::shared_ptr<const health::Records> records = store_.Health(inventory_.simulated());
  for (const v1::Device* gpu : AllDevices(run.environment())) {
    const health::GpuRecord* record =
        gpu->index() == finding.gpu() ? health::Find(*records, *gpu) : nullptr;
    if (record != nullptr && record->health().needs_action() &&
        record->health().spell().run_id() != run.id())
      *event.mutable_finding()->mutable_bad_since_time() = record->health().spell().start_time();
  }
  return Append(run, event);
}

absl::StatusOr<worker::v1::Job> RunExecutor::Start(v1::Run& run) {
  const v1::RunSpec& spec = run.spec();
  // The machine may have changed while the run waited, so it is admitted again.
  ASSIGN_OR_RETURN(const worker::v1::Inventory known, inventory_.Get());
  ASSIGN_OR_RETURN(const Admitted admitted, Admit(spec, known, policy_, Admission::kAgain));
  if (!inventory_.simulated()) RETURN_IF_ERROR(CheckFreeMemory(admitted.needs.host_bytes));
  ASSIGN_OR_RETURN(const Experiment* experiment, FindExperiment(spec));
  worker::v1::Job job;
  *job.mutable_spec() = spec;
  job.set_ordinal(jobs_started_++);
  job.set_data_dir(policy_.data_dir);
  job.set_scratch_dir(scratch_dir_);
  for (const v1::Device& gpu : admitted.devices) *job.add_devices() = WithoutPresentState(gpu);

  v1::Event started;
  v1::Environment& environment = *started.mutable_started()->mutable_environment() =
      known.environment();
  *environment.mutable_devices() = job.devices();
  environment.clear_other_devices();
  const v1::Environment host =
      experiment->judging == nullptr
          ? known.environment()
          : health::WithMissingGpus(known.environment(), *store_.Health(inventory_.simulated()),
                                    policy_.floors.expect_gpus());
  for (const v1::Device* device : AllDevices(host)) {
    if ((experiment->judging != nullptr || IsLost(*device)) &&
        std::ranges::count(job.devices(), device->index(), &v1::Device::index) == 0)
      *environment.add_other_devices() = IdentityOf(*device);
  }
  std::vector<v1::Finding> census;
  if (experiment->judging != nullptr) {
    *job.mutable_floors() = policy_.floors;
    for (const v1::Device* gpu : AllDevices(host)) {
      if (!IsLost(*gpu)) *job.add_neighbours() = *gpu;
    }
    for (const v1::Device& gpu : job.devices()) {
      ASSIGN_OR_RETURN((*job.mutable_histories())[gpu.uuid()],
                       store_.HistoryOf(gpu, inventory_.simulated()));
    }
    census = experiment->judging->take_census(spec, known.environment(), environment);
  }
  RETURN_IF_ERROR(Append(run, started));
  for (const v1::Finding& finding : census) RETURN_IF_ERROR(Append(run, finding));
  if (job.devices().empty()) return NothingToMeasure(census, known);
  return job;
}

}  // namespace gpuferry
