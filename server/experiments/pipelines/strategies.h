// The table of strategies for running independent jobs, and the steps that they are written in.
#pragma once

#include <array>
#include <deque>
#include <span>

#include "server/experiments/pipelines/tracer.h"
#include "server/experiments/workloads/problem.h"

namespace gpuferry {

inline constexpr std::array kJobPhases = {v1::PHASE_SEND, v1::PHASE_COMPUTE, v1::PHASE_RECEIVE};

// Streams and ordering events, created on first use. All strategies share one set, since every
// further stream raises the chance that two share a hardware queue.
class StreamSet {
 public:
  explicit StreamSet(Gpu& gpu) : gpu_(gpu) {}
  Stream stream(uint32_t index);
  Event event(uint32_t index);

 private:
  Gpu& gpu_;
  std::deque<Owned<Stream>> streams_;
  std::deque<Owned<Event>> events_;
};

// How a phase's copies are made.
enum class CopyCall { kAsync, kBlocking, kStaged };

// The steps that a strategy is written in, for one piece of work in one kind of host memory.
class Pipeline {
 public:
  Pipeline(Problem& problem, StreamSet& streams, const Work& work, MemoryKind memory,
           uint32_t width, Tracer* tracer = nullptr)
      : problem_(problem),
        streams_(streams),
        work_(work),
        memory_(memory),
        width_(width),
        tracer_(tracer) {}

  Gpu& gpu() const { return problem_.gpu(); }
  uint32_t jobs() const { return work_.jobs; }
  // The number of streams that jobs go to in round robin, or of slots in the ring.
  uint32_t width() const { return width_; }
  Stream stream(uint32_t index) const { return streams_.stream(index); }
  Event event(uint32_t index) const { return streams_.event(index); }

  // `slot` is the job's place in device memory.
  void Send(uint32_t job, uint32_t slot, Stream stream, CopyCall call = CopyCall::kAsync);
  void Compute(uint32_t job, uint32_t slot, Stream stream);
  void Receive(uint32_t job, uint32_t slot, Stream stream, CopyCall call = CopyCall::kAsync);

  // For memory that the kernel uses where it is.
  void ComputeInPlace(uint32_t job, Stream stream);
  void PrefetchToDevice(uint32_t job, Stream stream);
  void PrefetchToHost(uint32_t job, Stream stream);

  // Ordering between streams. An event is recorded after a step, and before it is waited for.
  void Record(Event event, Stream stream);
  void Wait(Stream stream, Event event);

  // Records what `issue` queues the first time, and from then on replays that on stream 0.
  void Replay(void (*issue)(Pipeline&));

 private:
  void Mark(uint32_t job, v1::Phase phase, Stream stream, absl::FunctionRef<void()> issue);
  void Copy(Span to, Span from, Stream stream, CopyCall call) const;
  void Launch(const Arrays& arrays, Stream stream) const;
  Arrays OnHost(uint32_t job) const { return work_.Job(problem_.In(memory_), job); }
  Arrays OnDevice(uint32_t job, uint32_t slot) const {
    return work_.Slot(problem_.In(MemoryKind::kDevice), job, slot);
  }

  Problem& problem_;
  StreamSet& streams_;
  Work work_;
  MemoryKind memory_;
  uint32_t width_;
  Tracer* tracer_;
  Owned<Graph> graph_;
};

// Which formula predicts a strategy's time.
enum class TimingModel { kUnmodelled, kSerial, kPipelined, kInPlace };

// What a strategy's width counts.
enum class Width { kNone, kStreams, kRing };

struct OverlapStrategy {
  v1::Strategy name;
  MemoryKind memory;
  TimingModel model;
  Width width;
  // Queues every job. The caller waits.
  void (*issue)(Pipeline& pipeline);
  // Whether it also runs on pageable memory.
  bool either_memory = false;
};

std::span<const OverlapStrategy> OverlapStrategies();

// `name` is one of the table's.
const OverlapStrategy& OverlapStrategyOf(v1::Strategy name);

}  // namespace gpuferry
