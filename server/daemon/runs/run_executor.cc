#include "server/daemon/runs/run_executor.h"

#include "common/model/errors.h"
#include "common/model/run.h"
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

}  // namespace

v1::Ended RunExecutor::Execute(const std::string& id, const v1::RunSpec& spec,
                               const Supervisor::StopRequest& stop) {
  const absl::StatusOr<worker::v1::Job> job = Start(id, spec);
  if (!job.ok()) return EndedBy(v1::RUN_STATE_FAILED, job.status());
  const double deadline = clock_.Now() + spec.timeout_seconds();
  std::string waiting_for;
  const auto store = [&](const v1::Event& event) {
    waiting_for = event.waiting().reason();
    if (event.has_device()) inventory_.RecordRun(event.device());
    return log_.Append(id, event);
  };
  return supervisor_.Run(*job, store, [&] {
    std::optional<v1::Ended> ending = stop();
    if (!ending && clock_.Now() > deadline) ending = TimedOut(spec.timeout_seconds(), waiting_for);
    return ending;
  });
}

absl::StatusOr<worker::v1::Job> RunExecutor::Start(const std::string& id, const v1::RunSpec& spec) {
  // The machine may have changed while the run waited, so it is admitted again.
  ASSIGN_OR_RETURN(const worker::v1::Inventory known, inventory_.Get());
  ASSIGN_OR_RETURN(const Admitted run, Admit(spec, known, policy_));
  if (!inventory_.simulated()) RETURN_IF_ERROR(CheckFreeMemory(run.needs.host_bytes));
  ASSIGN_OR_RETURN(const Experiment* experiment, FindExperiment(spec));
  ASSIGN_OR_RETURN(worker::v1::Job job, MakeJob(spec, *experiment, run.devices));

  v1::Event event;
  v1::Environment& environment = *event.mutable_started()->mutable_environment() =
      known.environment();
  *environment.mutable_devices() = job.devices();
  RETURN_IF_ERROR(log_.Append(id, event));

  if (experiment->explain_inventory == nullptr) return job;
  for (const v1::Device& device : known.environment().devices()) {
    Findings findings(device.index());
    experiment->explain_inventory(device, findings);
    for (const v1::Finding& finding : findings.list()) {
      *event.mutable_finding() = finding;
      RETURN_IF_ERROR(log_.Append(id, event));
    }
  }
  return job;
}

absl::StatusOr<worker::v1::Job> RunExecutor::MakeJob(const v1::RunSpec& spec,
                                                     const Experiment& experiment,
                                                     const std::vector<v1::Device>& devices) {
  worker::v1::Job job;
  *job.mutable_spec() = spec;
  job.set_ordinal(jobs_started_++);
  job.set_data_dir(policy_.data_dir);
  job.set_scratch_dir(scratch_dir_);
  for (v1::Device device : devices) {
    device.clear_link();
    device.clear_used_by();
    *job.add_devices() = device;
    if (!experiment.uses_reference_check) continue;
    ASSIGN_OR_RETURN(const std::optional<v1::CheckRecord> reference,
                     store_.Reference(device.uuid()));
    if (reference) *job.add_references() = *reference;
  }
  return job;
}

}  // namespace gpuferry
