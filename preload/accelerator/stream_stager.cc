#include "preload/accelerator/stream_stager.h"

#include "preload/accelerator/recorded.h"

namespace gpuferry::accelerator {

StreamStager::~StreamStager() {
  if (marker_ != nullptr) driver_.cuEventDestroy_v2(marker_);
}

std::optional<Outcome> StreamStager::Open() {
  if (ContextUse::Unwanted()) return Outcome::kFailed;
  int capturing = 0;
  if (driver_.cuStreamIsCapturing(stream_, &capturing) != kSuccess || capturing != 0)
    return Outcome::kCapture;
  const std::variant<std::shared_ptr<GpuBuffers>, Outcome> found = GpuBuffers::OfCurrentContext();
  if (const auto* outcome = std::get_if<Outcome>(&found)) return *outcome;
  gpu_ = std::get<std::shared_ptr<GpuBuffers>>(found);
  Event marker = nullptr;
  if (driver_.cuEventCreate(&marker, kEventWithoutTiming) != kSuccess) return Outcome::kFailed;
  marker_ = marker;
  if (driver_.cuEventRecord(marker_, stream_) != kSuccess) return Outcome::kOtherContext;
  return std::nullopt;
}

bool StreamStager::EarlierWorkEnds(std::chrono::nanoseconds patience) const {
  const RelaxedCapture relaxed;
  for (const Backoff backoff;; backoff.Pause()) {
    const Result state = driver_.cuEventQuery(marker_);
    if (state != kNotReady || backoff.waited() > patience) return state == kSuccess;
  }
}

bool StreamStager::Stage(const Transfer& transfer) {
  const RelaxedCapture relaxed;
  const Outcome outcome = transfer.sending ? Outcome::kSent : Outcome::kReceived;
  const Stopwatch stopwatch(outcome);
  const Recorded recorded(transfer.sending ? "HtoD copy" : "DtoH copy");
  if (!gpu_->buffers().Copy(transfer, *this)) return false;
  Count(outcome, transfer.bytes);
  return true;
}

bool StreamStager::Queue(size_t buffer, const Transfer& chunk) {
  if (ContextUse::Unwanted()) return false;
  const Rows& to = chunk.sending ? chunk.device : chunk.host;
  const Rows& from = chunk.sending ? chunk.host : chunk.device;
  const Copy2d rows = {.from = {.type = kUnified, .device = from.data, .pitch = from.pitch},
                       .to = {.type = kUnified, .device = to.data, .pitch = to.pitch},
                       .width = to.width,
                       .height = chunk.bytes / to.width};
  const Result queued = chunk.device.contiguous()
                            ? driver_.cuMemcpyAsync(to.data, from.data, chunk.bytes, stream_)
                            : driver_.cuMemcpy2DAsync_v2(&rows, stream_);
  return queued == kSuccess && driver_.cuEventRecord(gpu_->event(buffer), stream_) == kSuccess;
}

Dma::Progress StreamStager::Check(size_t buffer, bool wait) {
  const Result state =
      (wait ? driver_.cuEventSynchronize : driver_.cuEventQuery)(gpu_->event(buffer));
  if (state == kNotReady) return kRunning;
  return state == kSuccess ? kDone : kFailed;
}

void StreamStager::Drain() { driver_.cuStreamSynchronize(stream_); }

}  // namespace gpuferry::accelerator
