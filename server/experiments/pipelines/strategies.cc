#include "server/experiments/pipelines/strategies.h"

#include <algorithm>
#include <array>

namespace gpuferry {
namespace {

template <CopyCall kCall>
void Serial(Pipeline& p) {
  for (uint32_t job = 0; job < p.jobs(); ++job) {
    p.Send(job, 0, kDefaultStream, kCall);
    p.Compute(job, 0, kDefaultStream);
    p.Receive(job, 0, kDefaultStream, kCall);
  }
}

void Mapped(Pipeline& p) {
  for (uint32_t job = 0; job < p.jobs(); ++job) p.ComputeInPlace(job, kDefaultStream);
}

void Managed(Pipeline& p) {
  for (uint32_t job = 0; job < p.jobs(); ++job) {
    const Stream stream = p.stream(job % p.width());
    p.PrefetchToDevice(job, stream);
    p.ComputeInPlace(job, stream);
    p.PrefetchToHost(job, stream);
  }
}

template <bool kReceiveOnDefault>
void JobByJob(Pipeline& p) {
  for (uint32_t job = 0; job < p.jobs(); ++job) {
    const Stream stream = p.stream(job % p.width());
    p.Send(job, job, stream);
    p.Compute(job, job, stream);
    p.Receive(job, job, kReceiveOnDefault ? kDefaultStream : stream);
  }
}

void PhaseByPhase(Pipeline& p) {
  for (uint32_t job = 0; job < p.jobs(); ++job) p.Send(job, job, p.stream(job % p.width()));
  for (uint32_t job = 0; job < p.jobs(); ++job) p.Compute(job, job, p.stream(job % p.width()));
  for (uint32_t job = 0; job < p.jobs(); ++job) p.Receive(job, job, p.stream(job % p.width()));
}

void Lanes(Pipeline& p) {
  const Stream send = p.stream(0);
  const Stream compute = p.stream(1);
  const Stream receive = p.stream(2);
  for (uint32_t job = 0; job < p.jobs(); ++job) {
    const uint32_t slot = job % p.width();
    const Event sent = p.event(3 * slot);
    const Event computed = p.event(3 * slot + 1);
    const Event received = p.event(3 * slot + 2);
    // A slot's input is free once the job before has been computed, and its output once received.
    const bool reused = job >= p.width();
    if (reused) p.Wait(send, computed);
    p.Send(job, slot, send);
    p.Record(sent, send);

    p.Wait(compute, sent);
    if (reused) p.Wait(compute, received);
    p.Compute(job, slot, compute);
    p.Record(computed, compute);

    p.Wait(receive, computed);
    p.Receive(job, slot, receive);
    p.Record(received, receive);
    if (job + 1 == p.jobs()) p.Wait(send, received);  // Capture must rejoin stream 0.
  }
}

void LanesAsGraph(Pipeline& p) { p.Replay(Lanes); }

using enum MemoryKind;
using enum TimingModel;

constexpr std::array kStrategies = {
    OverlapStrategy{v1::STRATEGY_PAGEABLE, kPageable, kUnmodelled, Width::kNone,
                    Serial<CopyCall::kBlocking>},
    OverlapStrategy{v1::STRATEGY_STAGED, kPageable, kUnmodelled, Width::kNone,
                    Serial<CopyCall::kStaged>},
    OverlapStrategy{v1::STRATEGY_PINNED, kPinned, kSerial, Width::kNone,
                    Serial<CopyCall::kBlocking>},
    OverlapStrategy{v1::STRATEGY_MAPPED, kPinned, kInPlace, Width::kNone, Mapped},
    OverlapStrategy{v1::STRATEGY_MANAGED, kManaged, kUnmodelled, Width::kStreams, Managed},
    OverlapStrategy{v1::STRATEGY_STREAMS, kPinned, kPipelined, Width::kStreams, JobByJob<false>,
                    /*either_memory=*/true},
    OverlapStrategy{v1::STRATEGY_STREAMS_BY_PHASE, kPinned, kPipelined, Width::kStreams,
                    PhaseByPhase, /*either_memory=*/true},
    OverlapStrategy{v1::STRATEGY_DEFAULT_STREAM, kPinned, kSerial, Width::kStreams, JobByJob<true>,
                    /*either_memory=*/true},
    OverlapStrategy{v1::STRATEGY_LANES, kPinned, kPipelined, Width::kRing, Lanes,
                    /*either_memory=*/true},
    OverlapStrategy{v1::STRATEGY_GRAPH, kPinned, kPipelined, Width::kRing, LanesAsGraph},
};

}  // namespace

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

std::span<const OverlapStrategy> OverlapStrategies() { return kStrategies; }

const OverlapStrategy& OverlapStrategyOf(v1::Strategy name) {
  return *std::ranges::find(kStrategies, name, &OverlapStrategy::name);
}

}  // namespace gpuferry
