#include "server/worker/job.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <chrono>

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

absl::Status Busy(const v1::Device& device, const std::string& use) {
  return Failure(v1::ERROR_REASON_GPU_BUSY,
                 fmt::format("GPU {} is in use by {}", device.index(), use),
                 "try later, or measure anyway with --when-busy run");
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
    RETURN_IF_ERROR(WaitUntil("another gpuferry run on this host",
                              [&] { return machine_.TryBeginRun(job_.ordinal()); }));
    const absl::Cleanup end_run = [&] { machine_.EndRun(); };
    ASSIGN_OR_RETURN(std::vector<v1::Device> devices, FreeDevices());
    SendPlan(static_cast<uint32_t>(devices.size()));

    std::vector<PeerGpu> together;
    for (v1::Device& device : devices) {
      if (experiment_.gpu_use != GpuUse::kAllTogether) break;
      ASSIGN_OR_RETURN(Gpu * gpu, machine_.Open(device));
      together.push_back({&device, gpu});
    }
    for (v1::Device& device : devices) RETURN_IF_ERROR(Measure(device, together));
    RETURN_IF_ERROR(CheckSomethingWasMeasured());
    for (const GpuResults& gpu : results_) Explain(gpu);
    return absl::OkStatus();
  }

  // Whether a GPU was left with an error, which only a new process is sure to clear.
  bool gpu_failed() const { return gpu_failed_; }

  void Report(const Measurements& measurements) override {
    const bool disturbed = !measurements.empty() && watch_->TakeDisturbance();
    GpuResults& gpu = results_.back();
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
    if (watch_ && watch_->busy() && spec_.when_busy() == v1::WHEN_BUSY_YIELD) {
      return Failure(v1::ERROR_REASON_GPU_BUSY, fmt::format("gave way to another process on GPU {}",
                                                            results_.back().device.index()));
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
  void Send(const v1::Event& event) {
    worker::v1::Reply reply;
    *reply.mutable_event() = event;
    send_(reply);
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

  // The GPUs to measure, once the spec's `when_busy` has been applied.
  absl::StatusOr<std::vector<v1::Device>> FreeDevices() {
    std::vector<v1::Device> devices;
    absl::Status first_busy;
    for (const v1::Device& device : job_.devices()) {
      RETURN_IF_ERROR(Checkpoint());
      const std::optional<std::string> use = ConfirmedOtherUse(machine_, device);
      if (use && spec_.when_busy() == v1::WHEN_BUSY_WAIT) {
        RETURN_IF_ERROR(
            WaitUntil(MessageOf(Busy(device, *use)), [&] { return !machine_.OtherUse(device); }));
      } else if (use && spec_.when_busy() != v1::WHEN_BUSY_RUN) {
        first_busy.Update(Busy(device, *use));
        Findings findings(device.index());
        findings
            .Warn("gpu_busy", fmt::format("GPU {} was left out, since it is in use by {}.",
                                          device.index(), *use))
            .SkipReason(v1::ERROR_REASON_GPU_BUSY);
        SendAll(findings);
        continue;
      }
      devices.push_back(device);
      devices.back().clear_used_by();
      if (use && spec_.when_busy() == v1::WHEN_BUSY_RUN) devices.back().set_used_by(*use);
    }
    if (devices.empty()) return first_busy;
    return devices;
  }

  void SendPlan(uint32_t gpus) {
    const ResourceNeeds needs = experiment_.needs(spec_, gpus);
    work_planned_ = gpus * (kBytesPerCase * static_cast<double>(needs.cases) +
                            static_cast<double>(needs.measured_bytes));
    v1::Event event;
    event.mutable_plan()->set_measurements(static_cast<uint32_t>(needs.cases * gpus));
    Send(event);
  }

  absl::Status Measure(v1::Device& device, std::vector<PeerGpu> peers) {
    RETURN_IF_ERROR(Checkpoint());
    const absl::StatusOr<Gpu*> opened = machine_.Open(device);
    gpu_failed_ = !opened.ok();
    RETURN_IF_ERROR(opened.status());
    Gpu& gpu = **opened;
    std::erase_if(peers, [&](const PeerGpu& peer) { return peer.gpu == &gpu; });
    GpuResults& results =
        results_.emplace_back(GpuResults{.device = device, .traits = gpu.traits()});
    watch_.emplace(machine_, device, device.has_used_by());

    Harness harness(gpu, machine_.host(), *this, spec_.sampling());
    RunContext context{gpu,    machine_.host(),  harness,         *this,
                       device, std::move(peers), job_.data_dir(), job_.scratch_dir()};
    absl::Status status = experiment_.run(spec_, context);
    if (status.ok()) status = ReadLinkUnderLoad(gpu, results.device);
    watch_.reset();
    gpu_failed_ = !gpu.status().ok();
    results.gate_failed = harness.gate_failed();
    v1::Event event;
    *event.mutable_device() = results.device;
    Send(event);
    return status;
  }

  absl::Status ReadLinkUnderLoad(Gpu& gpu, v1::Device& device) {
    ASSIGN_OR_RETURN(const Buffer host, gpu.AllocateCached(MemoryKind::kPinned, 256 * kKiB));
    ASSIGN_OR_RETURN(const Buffer on_device, gpu.AllocateCached(MemoryKind::kDevice, host->size));
    const Traffic traffic = gpu.StartTraffic(*on_device, *host);
    machine_.ReadLink(device);
    device.clear_present_link();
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

  void Explain(const GpuResults& gpu) {
    Evidence evidence{spec_, gpu, results_};
    for (const v1::CheckRecord& record : job_.references()) {
      if (record.environment().devices(0).uuid() == gpu.device.uuid()) evidence.reference = &record;
    }
    Findings findings(gpu.device.index());
    experiment_.explain(evidence, findings);
    ExplainQuality(evidence, findings);
    SendAll(findings);
  }

  void SendAll(const Findings& findings) {
    for (const v1::Finding& finding : findings.list()) {
      v1::Event event;
      *event.mutable_finding() = finding;
      Send(event);
    }
  }

  const worker::v1::Job& job_;
  const v1::RunSpec& spec_;
  const Experiment& experiment_;
  Machine& machine_;
  const std::atomic<bool>& cancelled_;
  const ReplySink& send_;
  std::vector<GpuResults> results_;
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
