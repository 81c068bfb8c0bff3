#include "server/worker/gpu_turn.h"

#include <absl/cleanup/cleanup.h>

#include "lib/model/errors.h"
#include "lib/model/run.h"

namespace gpuferry {

absl::Status GpuTurn::Run(const Body& body) {
  v1::Device& device = results_.device;
  channel_.SendMeasuring(device.index());
  const CpuTimes start = machine_.ReadCpuTimes();
  const absl::StatusOr<Gpu*> opened = machine_.Open(device);
  gpu_failed_ = !opened.ok();
  RETURN_IF_ERROR(opened.status());
  Gpu& gpu = **opened;
  results_.traits = gpu.traits();
  std::erase_if(peers_, [&](const PeerGpu& peer) { return peer.gpu == &gpu; });
  watch_ = std::make_unique<NeighbourWatch>(machine_, device);

  Host& host = machine_.host();
  host.SetProgressListener([this] { channel_.Heartbeat(); });
  const absl::Cleanup stop_listening = [&] { host.SetProgressListener(nullptr); };

  Harness harness(gpu, host, *this, job_.spec().sampling());
  RunContext context{gpu,    host,   harness,         *this,
                     device, peers_, job_.data_dir(), job_.scratch_dir()};
  absl::Status status = body(context);
  if (status.ok()) status = ReadLinkUnderLoad(gpu);
  watch_->Look();
  late_error_ = context.late_error;
  gpu_failed_ = !gpu.status().ok();
  results_.gate_failed = results_.gate_failed || harness.gate_failed();
  const CpuTimes end = machine_.ReadCpuTimes();
  if (const auto busy = CpusBusyElsewhere(start, end); busy && device.has_diagnostics()) {
    device.mutable_diagnostics()->set_busy_cpus(*busy);
    device.mutable_diagnostics()->set_host_cpus(end.cpus);
  }
  channel_.Send(device);
  return status;
}

absl::Status GpuTurn::ReadLinkUnderLoad(Gpu& gpu) {
  ASSIGN_OR_RETURN(const Buffer host, gpu.AllocateCached(MemoryKind::kPinned, 256 * kKiB));
  ASSIGN_OR_RETURN(const Buffer on_device, gpu.AllocateCached(MemoryKind::kDevice, host->size));
  const Traffic traffic = gpu.StartTraffic(*on_device, *host);
  machine_.ReadLink(results_.device);
  return absl::OkStatus();
}

void GpuTurn::Report(const Measurements& measurements) {
  const bool disturbed = !measurements.empty() && watch_->TakeDisturbance();
  for (v1::Measurement measurement : measurements) {
    measurement.set_experiment(ExperimentOf(job_.spec()));
    measurement.set_gpu(results_.device.index());
    measurement.set_gpu_uuid(results_.device.uuid());
    measurement.set_disturbed(disturbed);
    channel_.Send(measurement);
    results_.measurements.push_back(std::move(measurement));
  }
}

absl::Status GpuTurn::Checkpoint() {
  RETURN_IF_ERROR(channel_.Checkpoint());
  watch_->LookIfDue();
  yielded_ = watch_->confirmed_busy() && job_.spec().when_busy() == v1::WHEN_BUSY_YIELD;
  if (!yielded_) return absl::OkStatus();
  return Failure(v1::ERROR_REASON_GPU_BUSY,
                 fmt::format("gave way to another process on GPU {}", results_.device.index()));
}

}  // namespace gpuferry
