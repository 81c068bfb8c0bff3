#include "server/worker/job.h"

#include <absl/cleanup/cleanup.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <set>
#include <thread>

#include "lib/model/cases.h"
#include "lib/model/errors.h"
#include "lib/model/run.h"
#include "server/experiments/core/common_findings.h"
#include "server/experiments/core/warning_signs.h"
#include "server/experiments/registry.h"
#include "server/worker/gpu_turn.h"

namespace gpuferry {
namespace {

absl::Status Busy(const std::string& subject, const std::string& use) {
  return Failure(v1::ERROR_REASON_GPU_BUSY, fmt::format("{} is in use by {}", subject, use),
                 "try later, or measure anyway with --when-busy run");
}

std::string NameOf(const v1::Device& device) { return fmt::format("GPU {}", device.index()); }

// After these, CUDA may fail on every GPU until the process is replaced.
bool NeedsNewProcess(const absl::Status& error) {
  const v1::ErrorReason reason = ToDetail(error).reason();
  return reason == v1::ERROR_REASON_GPU_ERROR || reason == v1::ERROR_REASON_GPU_UNAVAILABLE ||
         reason == v1::ERROR_REASON_INTERNAL;
}

// Asks twice if the GPU is busy, since a process that is exiting is listed a little longer.
OtherUse ConfirmedOtherUse(Machine& machine, const v1::Device& device) {
  OtherUse use = machine.ReadOtherUse(device);
  if (!use.busy()) return use;
  std::this_thread::sleep_for(std::chrono::milliseconds(250));
  return machine.ReadOtherUse(device);
}

bool MayShareHop(const v1::Device& a, const v1::Device& b) {
  return a.path_visibility() != v1::PATH_VISIBILITY_COMPLETE || b.path().empty() ||
         std::ranges::any_of(a.path(), [&](const v1::Hop& hop) {
           return std::ranges::count(b.path(), hop.port(), &v1::Hop::port) > 0;
         });
}

class JobRun {
 public:
  JobRun(const worker::v1::Job& job, const Experiment& experiment, Machine& machine,
         JobChannel& channel)
      : job_(job),
        spec_(job.spec()),
        experiment_(experiment),
        machine_(machine),
        channel_(channel) {}

  absl::Status Run() {
    RETURN_IF_ERROR(channel_.WaitUntil("another gpuferry run on this host",
                                       [&] { return machine_.TryBeginRun(job_.ordinal()); }));
    const absl::Cleanup end_run = [&] { machine_.EndRun(); };
    RETURN_IF_ERROR(CheckMayRunBesideOthers());
    absl::Status status = experiment_.judging != nullptr ? JudgeEach() : MeasureAll();
    // An error that is a GPU's fault is reported before any other.
    const auto worst = std::ranges::find_if(errors_, [](const absl::Status& error) {
      return ToDetail(error).fault() == v1::FAULT_GPU;
    });
    if (worst != errors_.end()) return *worst;
    return status.ok() && !errors_.empty() ? errors_.front() : status;
  }

  // Whether a GPU was left with an error, which only a new process is sure to clear.
  bool gpu_failed() const { return gpu_failed_; }

 private:
  // An experiment waits for all of its GPUs, and any error ends it.
  absl::Status MeasureAll() {
    std::vector<v1::Device> devices;
    for (v1::Device device : job_.devices()) {
      RETURN_IF_ERROR(channel_.Checkpoint());
      while (MustWaitFor(device)) RETURN_IF_ERROR(AwaitAny({device}));
      if (MayMeasure(device)) devices.push_back(device);
    }
    if (devices.empty()) return first_busy_;
    Plan(devices.size());
    if (experiment_.gpu_use == GpuUse::kAllTogether) RETURN_IF_ERROR(OpenTogether(devices));
    for (const v1::Device& device : devices) RETURN_IF_ERROR(Measure(device));
    RETURN_IF_ERROR(CheckSomethingWasMeasured());
    ExplainNewResults();
    return absl::OkStatus();
  }

  // A check looks at each GPU just before it measures it, and gives the free ones their verdicts
  // before it waits for the others.
  absl::Status JudgeEach() {
    RestoreFinished();
    std::vector<v1::Device> pending(job_.devices().begin(), job_.devices().end());
    for (bool planned = false;;) {
      std::vector<v1::Device> round = std::exchange(pending, {});
      for (size_t i = 0; i < round.size(); ++i) {
        v1::Device& device = round[i];
        RETURN_IF_ERROR(channel_.Checkpoint());
        if (machine_.is_opening()) channel_.SendMeasuring(device.index());
        machine_.FinishOpening();
        if (MustWaitFor(device)) pending.push_back(device);
        if (!MayMeasure(device)) continue;
        if (!std::exchange(planned, true)) Plan(job_.devices_size());
        RETURN_IF_ERROR(Measure(device, i + 1 < round.size() ? &round[i + 1] : nullptr));
      }
      RETURN_IF_ERROR(RemeasureSuspects());
      ExplainNewResults();
      if (pending.empty())
        return results_.empty() && errors_.empty() ? first_busy_ : absl::OkStatus();
      RETURN_IF_ERROR(AwaitAny(pending));
    }
  }

  void RestoreFinished() {
    for (const v1::Device& device : job_.finished().environment().devices()) {
      GpuResults& gpu = results_.emplace_back(GpuResults{.device = device});
      std::ranges::copy_if(job_.finished().measurements(), std::back_inserter(gpu.measurements),
                           [&](const v1::Measurement& m) { return m.gpu() == device.index(); });
    }
  }

  void Plan(size_t gpus) {
    const ResourceNeeds needs = experiment_.needs(spec_, static_cast<uint32_t>(gpus));
    channel_.Plan(gpus * needs.cases, SaturatingMultiply(gpus, needs.measured_bytes),
                  job_.has_finished() ? &job_.finished() : nullptr);
  }

  bool MayMeasure(const v1::Device& device) const {
    if (!device.has_used_by()) return true;
    return spec_.when_busy() == v1::WHEN_BUSY_RUN &&
           (!job_.has_only_beside_uid() || machine_.IsUsedOnlyBy(device, job_.only_beside_uid()));
  }

  // Refuses the whole run, before it has loaded any GPU.
  absl::Status CheckMayRunBesideOthers() {
    if (spec_.when_busy() != v1::WHEN_BUSY_RUN || !job_.has_only_beside_uid())
      return absl::OkStatus();
    for (v1::Device device : job_.devices()) {
      ConfirmedOtherUse(machine_, device).WriteTo(device);
      if (MayMeasure(device)) continue;
      return Failure(v1::ERROR_REASON_PERMISSION_DENIED,
                     fmt::format("{} is in use by {}, and only root or the group gpuferry may "
                                 "measure beside work that may be another user's",
                                 NameOf(device), device.used_by()),
                     "choose an idle GPU, try later, or use sudo");
    }
    return absl::OkStatus();
  }

  // Notes the GPU's occupancy, and applies the spec's `when_busy`. If that leaves the GPU out, this
  // says so.
  bool MustWaitFor(v1::Device& device) {
    ConfirmedOtherUse(machine_, device).WriteTo(device);
    if (MayMeasure(device)) return false;
    if (spec_.when_busy() == v1::WHEN_BUSY_WAIT) return true;
    first_busy_.Update(Busy(NameOf(device), device.used_by()));
    channel_.Send(LeftOut(device.index(), ToDetail(Busy("it", device.used_by()))));
    return false;
  }

  absl::Status AwaitAny(const std::vector<v1::Device>& busy) {
    const std::string reason = MessageOf(Busy(NameOf(busy.front()), busy.front().used_by()));
    return channel_.WaitUntil(reason + "; --when-busy run measures beside it", [&] {
      return std::ranges::any_of(
          busy, [&](const v1::Device& device) { return !machine_.ReadOtherUse(device).busy(); });
    });
  }

  absl::Status OpenTogether(std::vector<v1::Device>& devices) {
    for (v1::Device& device : devices) {
      const absl::StatusOr<Gpu*> gpu = machine_.Open(device);
      gpu_failed_ = !gpu.ok();
      RETURN_IF_ERROR(gpu.status());
      const auto near = [this, &device](absl::FunctionRef<absl::Status()> allocate) {
        machine_.PlaceNear(device);
        const absl::Cleanup go_back = [&] { machine_.PlaceNear(results_.back().device); };
        return allocate();
      };
      together_.push_back({&device, *gpu, near});
    }
    return absl::OkStatus();
  }

  // A context takes as long to make as a GPU to check, so the next GPU's is made meanwhile. That
  // hardly slows copies, and a suspect is measured again when every GPU is open.
  absl::Status Measure(const v1::Device& device, const v1::Device* next = nullptr) {
    results_.push_back({.device = device});
    return TakeTurn(results_.end() - 1, [&](RunContext& context) {
      if (next != nullptr && job_.open_ahead() && !machine_.IsOpen(*next) &&
          !machine_.ReadOtherUse(*next).busy()) {
        channel_.SendOpeningAhead();
        machine_.OpenAhead(*next);
      }
      return experiment_.run(spec_, context);
    });
  }

  // Measuring one GPU again can make a sibling look slow, so this repeats until no suspect is left.
  absl::Status RemeasureSuspects() {
    std::set<std::string> done = explained_;
    for (;;) {
      const auto suspect = std::ranges::find_if(results_, [&](const GpuResults& gpu) {
        return !done.contains(gpu.device.uuid()) &&
               experiment_.judging->is_suspect(EvidenceOf(gpu));
      });
      if (suspect == results_.end()) return absl::OkStatus();
      v1::Device& device = suspect->device;
      done.insert(device.uuid());
      ConfirmedOtherUse(machine_, device).WriteTo(device);
      if (!MayMeasure(device)) {
        channel_.Send(device);
        continue;
      }
      RETURN_IF_ERROR(TakeTurn(suspect, [&](RunContext& context) {
        NoteBusyNeighbours(context.device);
        absl::Status status = experiment_.judging->remeasure(context);
        NoteBusyNeighbours(context.device);
        return status;
      }));
    }
  }

  // Adds to the device's diagnostics each GPU that shares or may share a hop, and is or may be in
  // use.
  void NoteBusyNeighbours(v1::Device& device) {
    v1::Diagnostics& seen = *device.mutable_diagnostics();
    for (const v1::Device& other : job_.neighbours()) {
      if (other.index() == device.index() || !MayShareHop(device, other)) continue;
      const v1::Occupancy use = machine_.ReadOtherUse(other).occupancy;
      auto& gpus = use == v1::OCCUPANCY_BUSY ? *seen.mutable_busy_neighbours()
                                             : *seen.mutable_hidden_neighbours();
      if (use != v1::OCCUPANCY_FREE && std::ranges::count(gpus, other.index()) == 0)
        gpus.Add(other.index());
    }
  }

  // In a check, an error takes only that GPU out of the results.
  absl::Status TakeTurn(std::vector<GpuResults>::iterator gpu, const TurnBody& body) {
    RETURN_IF_ERROR(channel_.Checkpoint());
    auto [status, gpu_failed, yielded, late_error] =
        RunTurn(job_, machine_, channel_, together_, body, *gpu);
    gpu_failed_ = gpu_failed_ || gpu_failed;
    if (machine_.is_opening()) {
      // If both GPUs failed, either one's error may have caused the other's.
      if (gpu_failed && !machine_.FinishOpening()) return status;
      channel_.SendMeasuring(gpu->device.index());
    }
    if (!late_error.ok()) errors_.push_back(late_error);
    if (experiment_.judging == nullptr && ReasonOf(status) == v1::ERROR_REASON_GPU_UNAVAILABLE)
      return AsBusyIfTaken(gpu->device, status);
    if (status.ok() || experiment_.judging == nullptr || absl::IsCancelled(status)) return status;

    const v1::Device device = gpu->device;
    results_.erase(gpu);
    const absl::Status error = yielded ? status : AsBusyIfTaken(device, status);
    SayWhyLeftOut(device, ToDetail(yielded ? Busy("it", device.used_by()) : error));
    if (ReasonOf(error) == v1::ERROR_REASON_GPU_BUSY) {
      first_busy_.Update(WithContext(NameOf(device), error));
    } else {
      errors_.push_back(error);
    }
    // This process has to go, and the daemon gives the GPUs that are left to a new one.
    return yielded || NeedsNewProcess(status) ? error : absl::OkStatus();
  }

  // An error becomes "busy" if another process has just taken the GPU or its memory.
  absl::Status AsBusyIfTaken(const v1::Device& device, const absl::Status& error) {
    const OtherUse use = machine_.ReadOtherUse(device);
    if (!use.busy() || ToDetail(error).fault() == v1::FAULT_GPU) return error;
    return Failure(v1::ERROR_REASON_GPU_BUSY,
                   fmt::format("it is in use by {}: {}", use.description, MessageOf(error)));
  }

  void SayWhyLeftOut(const v1::Device& device, const v1::ErrorDetail& error) {
    if (error.fault() == v1::FAULT_GPU) {
      Findings findings(device.index());
      experiment_.judging->explain_fault(device, error, findings);
      channel_.Send(findings.list().front());
    } else if (error.reason() == v1::ERROR_REASON_GPU_UNAVAILABLE &&
               device.occupancy() == v1::OCCUPANCY_FREE) {
      v1::Finding finding = LeftOut(device.index(), error);
      finding.set_likely_cause(v1::CAUSE_GPU_ERROR);
      channel_.Send(finding);
    } else if (job_.devices_size() > 1 || job_.has_finished()) {
      channel_.Send(LeftOut(device.index(), error));
    }
  }

  absl::Status CheckSomethingWasMeasured() const {
    std::string reason = "there were no cases";
    for (const GpuResults& gpu : results_) {
      if (std::ranges::any_of(gpu.measurements, IsMeasured)) return absl::OkStatus();
      if (!gpu.measurements.empty()) reason = gpu.measurements.front().reason();
    }
    return Failure(v1::ERROR_REASON_UNSUPPORTED, fmt::format("every case was skipped: {}", reason));
  }

  Evidence EvidenceOf(const GpuResults& gpu) const {
    Evidence evidence{spec_, gpu, results_};
    if (const auto past = job_.histories().find(gpu.device.uuid()); past != job_.histories().end())
      evidence.history = &past->second;
    evidence.daemon_floors = &job_.floors();
    evidence.unix_seconds = absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch());
    return evidence;
  }

  void ExplainNewResults() {
    for (const GpuResults& gpu : results_) {
      if (!explained_.insert(gpu.device.uuid()).second) continue;
      const Evidence evidence = EvidenceOf(gpu);
      Findings findings(gpu.device.index());
      experiment_.explain(evidence, findings);
      if (experiment_.judging == nullptr) ExplainHardware(evidence, findings);
      ExplainQuality(evidence, findings);
      for (const v1::Finding& finding : findings.list()) channel_.Send(finding);
    }
  }

  const worker::v1::Job& job_;
  const v1::RunSpec& spec_;
  const Experiment& experiment_;
  Machine& machine_;
  JobChannel& channel_;
  std::vector<PeerGpu> together_;
  std::vector<GpuResults> results_;
  std::set<std::string> explained_;
  // Errors that fail the run without having stopped it.
  std::vector<absl::Status> errors_;
  absl::Status first_busy_;
  bool gpu_failed_ = false;
};

v1::RunState StateAfter(const absl::Status& status) {
  if (status.ok()) return v1::RUN_STATE_SUCCEEDED;
  if (absl::IsCancelled(status)) return v1::RUN_STATE_CANCELLED;
  return ReasonOf(status) == v1::ERROR_REASON_GPU_BUSY ? v1::RUN_STATE_BUSY : v1::RUN_STATE_FAILED;
}

}  // namespace

worker::v1::Done RunJob(const worker::v1::Job& job, Machine& machine,
                        const std::atomic<bool>& cancelled, const ReplySink& send) {
  worker::v1::Done done;
  const absl::StatusOr<const Experiment*> experiment = FindExperiment(job.spec());
  absl::Status status = experiment.status();
  if (experiment.ok()) {
    JobChannel channel(cancelled, send);
    JobRun run(job, **experiment, machine, channel);
    status = run.Run();
    done.set_retire(run.gpu_failed() || absl::IsInternal(status));
  }
  *done.mutable_ended() = EndedBy(StateAfter(status), status);
  return done;
}

}  // namespace gpuferry
