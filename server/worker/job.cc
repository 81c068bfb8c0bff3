#include "server/worker/job.h"

#include <absl/cleanup/cleanup.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

#include "common/model/cases.h"
#include "common/model/errors.h"
#include "common/model/run.h"
#include "server/experiments/core/quality.h"
#include "server/experiments/harness/opposing_traffic.h"
#include "server/experiments/registry.h"
#include "server/worker/neighbour_watch.h"

namespace gpuferry {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kHeartbeatInterval{100};
constexpr std::chrono::milliseconds kWaitingStep{20};
// For progress: a case's fixed cost, as the bytes that could be moved in that time.
constexpr double kBytesPerCase = 64e6;

absl::Status Busy(const std::string& subject, const OtherUse& use) {
  return Failure(v1::ERROR_REASON_GPU_BUSY,
                 fmt::format("{} is in use by {}", subject, use.description),
                 "try later, or measure anyway with --when-busy run");
}

std::string NameOf(const v1::Device& device) { return fmt::format("GPU {}", device.index()); }

// After these, CUDA may fail on every GPU until the process is replaced.
bool SpoilsProcess(const absl::Status& error) {
  const v1::ErrorReason reason = ToDetail(error).reason();
  return reason == v1::ERROR_REASON_GPU_ERROR || reason == v1::ERROR_REASON_INTERNAL;
}

class JobRun final : public Reporter {
 public:
  JobRun(const worker::v1::Job& job, const Experiment& experiment, Machine& machine,
         const std::atomic<bool>& cancelled, const ReplySink& send)
      : job_(job),
        spec_(job.spec()),
        experiment_(experiment),
        machine_(machine),
        cancelled_(cancelled),
        send_(send) {}

  absl::Status Run() {
    const absl::Status status = MeasureAndExplain();
    // Evidence against a GPU outranks whatever else ended the run.
    const auto worst = std::ranges::find_if(errors_, [](const absl::Status& error) {
      return ToDetail(error).fault() == v1::FAULT_GPU;
    });
    if (worst != errors_.end()) return *worst;
    return status.ok() && !errors_.empty() ? errors_.front() : status;
  }

  // Whether a GPU was left with an error, which only a new process is sure to clear.
  bool gpu_failed() const { return gpu_failed_; }

  void Report(const Measurements& measurements) override {
    const bool disturbed = !measurements.empty() && watch_->TakeDisturbance();
    GpuResults& gpu = *measuring_;
    for (v1::Measurement measurement : measurements) {
      measurement.set_experiment(experiment_.name);
      measurement.set_gpu(gpu.device.index());
      measurement.set_gpu_uuid(gpu.device.uuid());
      measurement.set_disturbed(disturbed);
      work_done_ += kBytesPerCase + static_cast<double>(measurement.bytes());
      v1::Event event;
      event.set_progress(std::min(1.0, work_done_ / work_planned_));
      *event.mutable_measurement() = measurement;
      Send(event);
      gpu.measurements.push_back(std::move(measurement));
    }
  }

  absl::Status Checkpoint() override {
    if (cancelled_) return absl::CancelledError("cancelled");
    if (watch_) watch_->LookIfDue();
    if (watch_ && watch_->confirmed_busy() && spec_.when_busy() == v1::WHEN_BUSY_YIELD) {
      yielded_ = true;
      return Failure(v1::ERROR_REASON_GPU_BUSY,
                     "gave way to another process on " + NameOf(measuring_->device));
    }
    if (Clock::now() >= next_heartbeat_) {
      next_heartbeat_ = Clock::now() + kHeartbeatInterval;
      worker::v1::Reply heartbeat;
      heartbeat.set_heartbeat(true);
      send_(heartbeat);
    }
    return absl::OkStatus();
  }

 private:
  using Body = std::function<absl::Status(RunContext&)>;

  void Send(const v1::Event& event) {
    worker::v1::Reply reply;
    *reply.mutable_event() = event;
    send_(reply);
  }

  void Send(const v1::Finding& finding) {
    v1::Event event;
    *event.mutable_finding() = finding;
    Send(event);
  }

  void Send(const v1::Device& device) {
    v1::Event event;
    *event.mutable_device() = device;
    Send(event);
  }

  // The daemon's timeout ends the wait.
  absl::Status WaitUntil(const std::string& reason,
                         const std::function<absl::StatusOr<bool>()>& ready) {
    for (bool said = false;; said = true) {
      ASSIGN_OR_RETURN(const bool done, ready());
      if (done) return absl::OkStatus();
      if (!said) {
        v1::Event event;
        event.mutable_waiting()->set_reason(reason);
        Send(event);
      }
      RETURN_IF_ERROR(Checkpoint());
      std::this_thread::sleep_for(kWaitingStep);
    }
  }

  absl::Status MeasureAndExplain() {
    RETURN_IF_ERROR(WaitUntil("another gpuferry run on this host",
                              [&] { return machine_.TryBeginRun(job_.ordinal()); }));
    const absl::Cleanup end_run = [&] { machine_.EndRun(); };
    RestoreFinished();
    for (v1::Device device : job_.devices()) {
      ASSIGN_OR_RETURN(const bool go_on, AwaitTurn(device));
      if (go_on) devices_.push_back(device);
    }
    if (devices_.empty() && results_.empty()) return first_busy_;
    SendPlan(static_cast<uint32_t>(devices_.size() + results_.size()));
    if (experiment_.gpu_use == GpuUse::kAllTogether) RETURN_IF_ERROR(OpenTogether());

    for (v1::Device& device : devices_) {
      // A job may have started while the others were measured.
      if (job_.devices_size() > 1 && together_.empty() && !device.has_used_by()) {
        ASSIGN_OR_RETURN(const bool go_on, AwaitTurn(device));
        if (!go_on) continue;
      }
      results_.push_back({.device = device});
      RETURN_IF_ERROR(Measure(results_.size() - 1, [&](RunContext& context) {
        return experiment_.run(spec_, context);
      }));
    }
    if (experiment_.judging != nullptr) RETURN_IF_ERROR(RemeasureSuspects());
    if (results_.empty()) return errors_.empty() ? first_busy_ : absl::OkStatus();
    RETURN_IF_ERROR(CheckSomethingWasMeasured());
    for (const GpuResults& gpu : results_) Explain(gpu);
    return absl::OkStatus();
  }

  void RestoreFinished() {
    for (const v1::Device& device : job_.finished().environment().devices()) {
      GpuResults& gpu = results_.emplace_back(GpuResults{.device = device});
      for (const v1::Measurement& measurement : job_.finished().measurements()) {
        if (measurement.gpu() != device.index()) continue;
        gpu.measurements.push_back(measurement);
        work_done_ += kBytesPerCase + static_cast<double>(measurement.bytes());
      }
    }
  }

  // Applies the spec's `when_busy`, and notes the GPU's occupancy. False if it is left out.
  absl::StatusOr<bool> AwaitTurn(v1::Device& device) {
    RETURN_IF_ERROR(Checkpoint());
    OtherUse use = ConfirmedOtherUse(machine_, device);
    if (use.busy() && spec_.when_busy() == v1::WHEN_BUSY_WAIT) {
      RETURN_IF_ERROR(
          WaitUntil(MessageOf(Busy(NameOf(device), use)) + "; --when-busy run measures beside it",
                    [&] { return !(use = machine_.ReadOtherUse(device)).busy(); }));
    }
    use.WriteTo(device);
    if (!use.busy() || spec_.when_busy() == v1::WHEN_BUSY_RUN) return true;
    first_busy_.Update(Busy(NameOf(device), use));
    Send(LeftOut(device.index(), ToDetail(Busy("it", use))));
    return false;
  }

  absl::Status OpenTogether() {
    for (v1::Device& device : devices_) {
      const absl::StatusOr<Gpu*> gpu = machine_.Open(device);
      gpu_failed_ = !gpu.ok();
      RETURN_IF_ERROR(gpu.status());
      const auto near = [this, &device](absl::FunctionRef<absl::Status()> allocate) {
        machine_.PlaceNear(device);
        const absl::Cleanup go_back = [&] { machine_.PlaceNear(measuring_->device); };
        return allocate();
      };
      together_.push_back({&device, *gpu, near});
    }
    return absl::OkStatus();
  }

  // Measuring one GPU again can make a sibling look slow, so this goes on until none is left.
  absl::Status RemeasureSuspects() {
    std::set<std::string> done;
    for (;;) {
      const auto suspect = std::ranges::find_if(results_, [&](const GpuResults& gpu) {
        return !done.contains(gpu.device.uuid()) &&
               experiment_.judging->is_suspect(EvidenceOf(gpu));
      });
      if (suspect == results_.end()) return absl::OkStatus();
      v1::Device& device = suspect->device;
      done.insert(device.uuid());
      ConfirmedOtherUse(machine_, device).WriteTo(device);
      if (device.has_used_by() && spec_.when_busy() != v1::WHEN_BUSY_RUN) {
        Send(device);
        continue;
      }
      RETURN_IF_ERROR(Measure(suspect - results_.begin(), [&](RunContext& context) {
        NoteBusyNeighbours(machine_, job_.neighbours(), context.device);
        absl::Status status = experiment_.judging->remeasure(context);
        NoteBusyNeighbours(machine_, job_.neighbours(), context.device);
        return status;
      }));
    }
  }

  void SendPlan(uint32_t gpus) {
    const ResourceNeeds needs = experiment_.needs(spec_, gpus);
    work_planned_ = gpus * (kBytesPerCase * static_cast<double>(needs.cases) +
                            static_cast<double>(needs.measured_bytes));
    if (job_.has_finished()) return;
    v1::Event event;
    event.mutable_plan()->set_measurements(static_cast<uint32_t>(needs.cases * gpus));
    Send(event);
  }

  // Runs `body` on one GPU of `results_`. In a check, an error there takes only that GPU out.
  absl::Status Measure(size_t index, const Body& body) {
    RETURN_IF_ERROR(Checkpoint());
    measuring_ = &results_[index];
    absl::Status status = OpenAndRun(*measuring_, body);
    if (status.ok() || experiment_.judging == nullptr || yielded_ || absl::IsCancelled(status))
      return status;

    const v1::Device device = measuring_->device;
    results_.erase(results_.begin() + static_cast<ptrdiff_t>(index));
    // A job that has just started may have taken the GPU's memory.
    if (const OtherUse use = machine_.ReadOtherUse(device);
        use.busy() && ToDetail(status).fault() != v1::FAULT_GPU) {
      status = WithReason(absl::UnavailableError(fmt::format("it is in use by {}: {}",
                                                             use.description, MessageOf(status))),
                          v1::ERROR_REASON_GPU_BUSY);
    }
    const v1::ErrorDetail error = ToDetail(status);
    if (error.fault() == v1::FAULT_GPU) {
      Findings findings(device.index());
      experiment_.judging->explain_fault(device, error, findings);
      Send(findings.list().front());
    } else if (job_.devices_size() > 1 || job_.has_finished()) {
      Send(LeftOut(device.index(), error));
    }
    if (error.reason() == v1::ERROR_REASON_GPU_BUSY) {
      first_busy_.Update(WithContext(NameOf(device), status));
      return absl::OkStatus();
    }
    errors_.push_back(status);
    // The daemon gives the GPUs that are left to a new worker.
    return SpoilsProcess(status) ? status : absl::OkStatus();
  }

  absl::Status OpenAndRun(GpuResults& results, const Body& body) {
    v1::Device& device = results.device;
    const CpuTimes start = machine_.ReadCpuTimes();
    const absl::StatusOr<Gpu*> opened = machine_.Open(device);
    gpu_failed_ = gpu_failed_ || !opened.ok();
    RETURN_IF_ERROR(opened.status());
    Gpu& gpu = **opened;
    results.traits = gpu.traits();
    std::vector<PeerGpu> peers = together_;
    std::erase_if(peers, [&](const PeerGpu& peer) { return peer.gpu == &gpu; });
    watch_.emplace(machine_, device);

    Harness harness(gpu, machine_.host(), *this, spec_.sampling());
    RunContext context{gpu,    machine_.host(),  harness,         *this,
                       device, std::move(peers), job_.data_dir(), job_.scratch_dir()};
    absl::Status status = body(context);
    if (status.ok()) status = ReadLinkUnderLoad(gpu, device);
    if (!context.late_error.ok()) errors_.push_back(context.late_error);
    watch_->Look();
    watch_.reset();
    gpu_failed_ = gpu_failed_ || !gpu.status().ok();
    results.gate_failed = results.gate_failed || harness.gate_failed();
    const CpuTimes end = machine_.ReadCpuTimes();
    if (const auto busy = CpusBusyElsewhere(start, end); busy && experiment_.judging != nullptr) {
      device.mutable_diagnostics()->set_busy_cpus(*busy);
      device.mutable_diagnostics()->set_host_cpus(end.cpus);
    }
    Send(device);
    return status;
  }

  absl::Status ReadLinkUnderLoad(Gpu& gpu, v1::Device& device) {
    ASSIGN_OR_RETURN(const Buffer host, gpu.AllocateCached(MemoryKind::kPinned, 256 * kKiB));
    ASSIGN_OR_RETURN(const Buffer on_device, gpu.AllocateCached(MemoryKind::kDevice, host->size));
    const Traffic traffic = gpu.StartTraffic(*on_device, *host);
    machine_.ReadLink(device);
    return absl::OkStatus();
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
    evidence.unix_seconds = absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch());
    return evidence;
  }

  void Explain(const GpuResults& gpu) {
    const Evidence evidence = EvidenceOf(gpu);
    Findings findings(gpu.device.index());
    experiment_.explain(evidence, findings);
    ExplainQuality(evidence, findings);
    for (const v1::Finding& finding : findings.list()) Send(finding);
  }

  const worker::v1::Job& job_;
  const v1::RunSpec& spec_;
  const Experiment& experiment_;
  Machine& machine_;
  const std::atomic<bool>& cancelled_;
  const ReplySink& send_;
  // The GPUs that were free at the start, and those of them that an experiment uses together.
  std::vector<v1::Device> devices_;
  std::vector<PeerGpu> together_;
  std::vector<GpuResults> results_;
  GpuResults* measuring_ = nullptr;
  // Errors that fail the run without having stopped it.
  std::vector<absl::Status> errors_;
  absl::Status first_busy_;
  bool yielded_ = false;
  std::optional<NeighbourWatch> watch_;
  Clock::time_point next_heartbeat_;
  double work_planned_ = 1;
  double work_done_ = 0;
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
    JobRun run(job, **experiment, machine, cancelled, send);
    status = run.Run();
    done.set_retire(run.gpu_failed() || absl::IsInternal(status));
  }
  *done.mutable_ended() = EndedBy(StateAfter(status), status);
  return done;
}

}  // namespace gpuferry
