#include "server/experiments/pipelines/pipeline.h"

namespace gpuferry {

Stream StreamSet::stream(uint32_t index) {
  while (streams_.size() <= index) streams_.push_back(gpu_.CreateStream());
  return *streams_[index];
}

Event StreamSet::event(uint32_t index) {
  while (events_.size() <= index) events_.push_back(gpu_.CreateEvent(EventUse::kOrdering));
  return *events_[index];
}

void Pipeline::Send(uint32_t job, uint32_t slot, Stream stream, CopyCall call) {
  Mark(job, v1::PHASE_SEND, stream, [&] {
    const Arrays from = OnHost(job);
    const Arrays to = OnDevice(job, slot);
    for (int i = 0; i < work_.workload->inputs; ++i)
      Copy(to.inputs.at(i), from.inputs.at(i), stream, call);
  });
}

void Pipeline::Compute(uint32_t job, uint32_t slot, Stream stream) {
  Mark(job, v1::PHASE_COMPUTE, stream, [&] { Launch(OnDevice(job, slot), stream); });
}

void Pipeline::Receive(uint32_t job, uint32_t slot, Stream stream, CopyCall call) {
  Mark(job, v1::PHASE_RECEIVE, stream,
       [&] { Copy(OnHost(job).output, OnDevice(job, slot).output, stream, call); });
}

void Pipeline::ComputeInPlace(uint32_t job, Stream stream) {
  Mark(job, v1::PHASE_COMPUTE, stream, [&] { Launch(OnHost(job), stream); });
}

void Pipeline::PrefetchToDevice(uint32_t job, Stream stream) {
  Mark(job, v1::PHASE_SEND, stream, [&] {
    const Arrays arrays = OnHost(job);
    for (int i = 0; i < work_.workload->inputs; ++i)
      gpu().Prefetch(arrays.inputs.at(i), Side::kDevice, stream);
    gpu().Prefetch(arrays.output, Side::kDevice, stream);  // Avoids page faults in the kernel.
  });
}

void Pipeline::PrefetchToHost(uint32_t job, Stream stream) {
  Mark(job, v1::PHASE_RECEIVE, stream,
       [&] { gpu().Prefetch(OnHost(job).output, Side::kHost, stream); });
}

void Pipeline::Record(Event event, Stream stream) {
  gpu().Record(event, stream);
  if (tracer_ != nullptr) tracer_->NoteRecord(event, stream);
}

void Pipeline::Wait(Stream stream, Event event) {
  gpu().StreamWaitEvent(stream, event);
  if (tracer_ != nullptr) tracer_->NoteWait(stream, event);
}

void Pipeline::Replay(void (*issue)(Pipeline&)) {
  if (!graph_) {
    graph_ = gpu().Capture(stream(0), [&] { issue(*this); });
    if (tracer_ != nullptr) tracer_->NoteCapture();
  }
  if (graph_) gpu().Replay(*graph_, stream(0));
}

void Pipeline::Copy(Span to, Span from, Stream stream, CopyCall call) const {
  if (from.size == 0) return;
  if (call == CopyCall::kStaged) return gpu().CopyStaged(to, from);
  call == CopyCall::kBlocking ? gpu().CopyBlocking(to, from) : gpu().Copy(to, from, stream);
}

void Pipeline::Launch(const Arrays& arrays, Stream stream) const {
  gpu().Launch(*work_.workload->kernel, work_.Args(arrays, &Span::device), stream);
}

void Pipeline::Mark(uint32_t job, v1::Phase phase, Stream stream, absl::FunctionRef<void()> issue) {
  tracer_ == nullptr ? issue() : tracer_->Trace(job, phase, stream, issue);
}

}  // namespace gpuferry
