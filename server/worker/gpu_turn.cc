#include "server/worker/gpu_turn.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "lib/model/errors.h"
#include "lib/model/run.h"
#include "server/worker/wire_rates.h"

namespace gpuferry {
namespace {

// No process creates a context, uses it and exits in less time. A look also wakes another CPU,
// which shifts the next samples, so it is rarer within a case than between cases.
constexpr double kWithinCaseSeconds = 0.25;
constexpr double kBetweenCasesSeconds = 0.05;

// Sends an open GPU's measurements on, and looks for other processes on it between samples. The
// device is left busy if it ever was, and otherwise unknown if it ever was.
class GpuReporter final : public Reporter {
 public:
  GpuReporter(const v1::RunSpec& spec, Machine& machine, JobChannel& channel, GpuResults& results)
      : spec_(spec), machine_(machine), channel_(channel), results_(results) {}

  void Report(const Measurements& measurements) override {
    if (measurements.empty()) return;
    if (machine_.host().Now() >= last_look_ + kBetweenCasesSeconds) Look();
    const bool disturbed = std::exchange(disturbed_, busy_looks_ > 0);
    for (v1::Measurement measurement : measurements) {
      measurement.set_experiment(ExperimentOf(spec_));
      measurement.set_gpu(results_.device.index());
      measurement.set_gpu_uuid(results_.device.uuid());
      measurement.set_disturbed(disturbed);
      channel_.Send(measurement);
      results_.measurements.push_back(std::move(measurement));
    }
  }

  absl::Status Checkpoint() override {
    RETURN_IF_ERROR(channel_.Checkpoint());
    if (machine_.host().Now() >= last_look_ + kWithinCaseSeconds) Look();
    yielded_ = busy_looks_ >= 2 && spec_.when_busy() == v1::WHEN_BUSY_YIELD;
    if (!yielded_) return absl::OkStatus();
    return Failure(v1::ERROR_REASON_GPU_BUSY,
                   fmt::format("gave way to another process on GPU {}", results_.device.index()));
  }

  void Look() {
    v1::Device& device = results_.device;
    const OtherUse use = machine_.ReadOtherUse(device);
    last_look_ = machine_.host().Now();
    busy_looks_ = use.busy() ? std::min(busy_looks_ + 1, 2) : 0;
    disturbed_ = disturbed_ || use.busy();
    if (use.occupancy != v1::OCCUPANCY_FREE && !device.has_used_by()) use.WriteTo(device);
  }

  bool yielded() const { return yielded_; }

 private:
  const v1::RunSpec& spec_;
  Machine& machine_;
  JobChannel& channel_;
  GpuResults& results_;
  // Whether the GPU has been busy since the last report, and at how many of the last two looks.
  bool disturbed_ = results_.device.has_used_by();
  int busy_looks_ = disturbed_ ? 1 : 0;
  double last_look_ = machine_.host().Now();
  bool yielded_ = false;
};

absl::Status ReadLinkUnderLoad(Machine& machine, Gpu& gpu, v1::Device& device) {
  ASSIGN_OR_RETURN(const Buffer host, gpu.AllocateCached(MemoryKind::kPinned, 256 * kKiB));
  ASSIGN_OR_RETURN(const Buffer on_device, gpu.AllocateCached(MemoryKind::kDevice, host->size));
  const Traffic traffic = gpu.StartTraffic(*on_device, *host);
  machine.ReadLink(device);
  return absl::OkStatus();
}

}  // namespace

TurnOutcome RunTurn(const worker::v1::Job& job, Machine& machine, JobChannel& channel,
                    std::vector<PeerGpu> together, const TurnBody& body, GpuResults& results) {
  v1::Device& device = results.device;
  channel.SendMeasuring(device.index());
  const CpuTimes start = machine.ReadCpuTimes();
  const absl::StatusOr<Gpu*> opened = machine.Open(device);
  if (!opened.ok()) return {.status = opened.status(), .gpu_failed = true};
  // A check allocates only ordinary memory, and little of it.
  if (!job.spec().has_check()) machine.ExpectUnlistedMemory(device);
  Gpu& gpu = **opened;
  results.traits = gpu.traits();
  std::erase_if(together, [&](const PeerGpu& peer) { return peer.gpu == &gpu; });
  GpuReporter reporter(job.spec(), machine, channel, results);

  Host& host = machine.host();
  host.SetProgressListener([&] { channel.Heartbeat(); });
  const absl::Cleanup stop_listening = [&] { host.SetProgressListener(nullptr); };

  Harness harness(gpu, host, reporter, job.spec().sampling());
  RunContext context{gpu,    host,     harness,        reporter,
                     device, together, job.data_dir(), job.scratch_dir()};
  absl::Status status = body(context);
  if (status.ok() && job.spec().has_check() && !device.has_used_by())
    status = MeasureWireRates(machine.nvml(), gpu, results);
  if (status.ok()) status = ReadLinkUnderLoad(machine, gpu, device);
  reporter.Look();
  results.gate_failed = results.gate_failed || harness.gate_failed();
  const CpuTimes end = machine.ReadCpuTimes();
  if (const auto busy = CpusBusyElsewhere(start, end); busy && device.has_diagnostics()) {
    device.mutable_diagnostics()->set_busy_cpus(*busy);
    device.mutable_diagnostics()->set_host_cpus(end.cpus);
  }
  channel.Send(device);
  return {status, !gpu.status().ok(), reporter.yielded(), context.late_error};
}

}  // namespace gpuferry
