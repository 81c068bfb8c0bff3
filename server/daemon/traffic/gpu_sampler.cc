#include "server/daemon/traffic/gpu_sampler.h"

namespace gpuferry {

void GpuSampler::Start(const v1::Device& device) {
  if (process_ != nullptr) return;
  started_at_ = clock_.Now();
  heard_ = killed_ = false;
  worker::v1::Request request;
  *request.mutable_sample() = device;
  if (absl::StatusOr<std::unique_ptr<WorkerProcess>> launched = launch_(); launched.ok())
    process_ = *std::move(launched);
  if (process_ == nullptr || !process_->Send(request).ok()) End(GpuSamples::Use::kNoAnswer);
}

void GpuSampler::Poll() {
  constexpr double kStaleSeconds = 3;
  constexpr double kHangSeconds = 10;
  // Without persistence mode, NVML's start first wakes the GPU.
  constexpr double kStartSeconds = 30;
  while (running()) {
    worker::v1::Reply reply;
    const absl::StatusOr<bool> received = process_->Receive(reply, 0);
    if (received.ok() && !*received) break;
    if (reply.sample().in_use()) {
      samples_.Add(reply.sample());
      known_at_ = clock_.Now();
      heard_ = true;
    } else {
      End(reply.sample().answered() ? GpuSamples::Use::kIdle : GpuSamples::Use::kNoAnswer);
    }
  }
  if (running()) {
    const double silence = clock_.Now() - (heard_ ? known_at_ : started_at_);
    if (silence > kStaleSeconds) samples_.End(GpuSamples::Use::kNoAnswer);
    if (silence > (heard_ ? kHangSeconds : kStartSeconds)) End(GpuSamples::Use::kNoAnswer);
  }
  if (killed_ && process_ != nullptr && process_->Wait(0)) process_.reset();
}

void GpuSampler::Stop() {
  if (running()) End(GpuSamples::Use::kNoAnswer);
}

void GpuSampler::End(GpuSamples::Use use) {
  if (running()) process_->Kill();
  killed_ = true;
  samples_.End(use);
  known_at_ = clock_.Now();
  // A look holds the GPU open, so looks take about a quarter of the time at most.
  const double look_seconds = heard_ ? 0 : known_at_ - started_at_;
  next_look_ = known_at_ + std::clamp(3 * look_seconds, 2.0, 60.0);
}

}  // namespace gpuferry
