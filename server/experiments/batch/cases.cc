#include <algorithm>
#include <cstring>
#include <map>

#include "server/experiments/batch/batch.h"
#include "server/experiments/core/spec_rules.h"
#include "server/experiments/harness/data_check.h"

namespace gpuferry {
namespace {

Span SpanOf(std::vector<uint64_t>& words) {
  return {.host = reinterpret_cast<std::byte*>(words.data()),
          .size = words.size() * sizeof(uint64_t),
          .kind = MemoryKind::kPageable};
}

// What all batches of a run share. Each buffer is allocated when it is first needed.
struct BatchBuffers {
  Gpu& gpu;
  Host& host;
  Pieces largest;
  Owned<Stream> stream = gpu.CreateStream();
  Buffer device;
  Buffer packed;
  std::map<v1::Memory, Buffer> spread;
};

// One batch under one strategy. Its graph and its table of offsets are made once, as in a program
// that moves the same buffers on every step.
class Batch {
 public:
  Batch(const BatchBuffers& shared, const v1::Measurement& kind, Pieces pieces)
      : gpu_(shared.gpu),
        host_(shared.host),
        stream_(*shared.stream),
        strategy_(kind.strategy()),
        sending_(kind.direction() == v1::DIRECTION_H2D),
        pieces_(pieces),
        spread_(shared.spread.at(kind.memory())->First(pieces.SpreadBytes())),
        packed_(shared.packed->First(pieces.PackedBytes())),
        device_(shared.device->First(pieces.PackedBytes())) {
    for (uint64_t i = 0; i < pieces.count; ++i) {
      copies_.Add(Between(spread_.Part(i * pieces.Pitch(), pieces.bytes),
                          device_.Part(i * pieces.bytes, pieces.bytes)));
    }
  }

  absl::Status SetUp() {
    if (strategy_ == v1::STRATEGY_GRAPH) graph_ = gpu_.Capture(stream_, [&] { OneByOne(); });
    if (strategy_ != v1::STRATEGY_GATHER) return gpu_.status();
    const uint64_t bytes = pieces_.count * sizeof(uint64_t);
    ASSIGN_OR_RETURN(offsets_, gpu_.Allocate(MemoryKind::kDevice, bytes));
    std::vector<uint64_t> offsets(pieces_.count);
    for (uint64_t i = 0; i < offsets.size(); ++i) offsets[i] = i * pieces_.Pitch();
    // A wrong offset would send the kernel anywhere, so the table is read back before it is used.
    std::vector<uint64_t> returned(offsets.size());
    const VerifiedPass pass(host_);
    gpu_.CopyBlocking(*offsets_, SpanOf(offsets));
    gpu_.CopyBlocking(SpanOf(returned), *offsets_);
    offsets_arrived_ = returned == offsets;
    return gpu_.status();
  }

  // Returns when every piece has arrived.
  void Run() {
    const bool packs = strategy_ == v1::STRATEGY_PACKED;
    if (packs && sending_) Pack();
    Issue();
    gpu_.Synchronize(stream_);
    if (packs && !sending_) Unpack();
  }

  absl::Status Verify() {
    if (!offsets_arrived_) return absl::DataLossError("the table of offsets is not what was sent");
    const Pattern pattern = FreshPattern();
    WritePattern(gpu_, host_, device_, sending_ ? pattern.Poison() : pattern);
    WritePattern(gpu_, host_, packed_, sending_ ? pattern : pattern.Poison());
    Unpack();
    WritePattern(gpu_, host_, packed_, pattern.Poison());
    Run();
    if (!sending_) Pack();
    return CheckPattern(gpu_, host_, sending_ ? device_ : packed_, pattern);
  }

 private:
  Route Between(Span host, Span device) const {
    return sending_ ? Route{device, host} : Route{host, device};
  }

  void OneByOne() {
    for (const auto& [to, from] : copies_.routes) gpu_.Copy(to, from, stream_);
  }

  void Issue() {
    const auto [to, from] = Between(strategy_ == v1::STRATEGY_PACKED ? packed_ : spread_, device_);
    switch (strategy_) {
      case v1::STRATEGY_PACKED:
        return gpu_.Copy(to, from, stream_);
      case v1::STRATEGY_2D:
        return gpu_.Copy2D(to, from, pieces_.count, pieces_.bytes, stream_);
      case v1::STRATEGY_GRAPH:
        return gpu_.Replay(*graph_, stream_);
      case v1::STRATEGY_BATCH_CALL:
        return gpu_.CopyBatch(copies_, stream_);
      case v1::STRATEGY_GATHER:
        return gpu_.Launch(sending_ ? kGatherKernel : kScatterKernel,
                           {.inputs = {from.device},
                            .output = to.device,
                            .count = pieces_.PackedBytes(),
                            .rows = pieces_.count,
                            .columns = pieces_.bytes,
                            .offsets = reinterpret_cast<const uint64_t*>(offsets_->device)},
                           stream_);
      default:
        return OneByOne();
    }
  }

  template <typename Body>
  void ForEachPiece(Body body) {
    host_.Parallel(1, pieces_.count, {.bytes = static_cast<double>(pieces_.PackedBytes())},
                   [&](uint64_t first, uint64_t end) {
                     for (uint64_t i = first; i < end; ++i)
                       body(packed_.host + i * pieces_.bytes, spread_.host + i * pieces_.Pitch());
                   });
  }
  void Pack() {
    ForEachPiece([&](void* packed, void* piece) { std::memcpy(packed, piece, pieces_.bytes); });
  }
  void Unpack() {
    ForEachPiece([&](void* packed, void* piece) { std::memcpy(piece, packed, pieces_.bytes); });
  }

  Gpu& gpu_;
  Host& host_;
  Stream stream_;
  v1::Strategy strategy_;
  bool sending_;
  Pieces pieces_;
  Span spread_;
  Span packed_;
  Span device_;
  CopyList copies_;
  Owned<Graph> graph_;
  Buffer offsets_;
  bool offsets_arrived_ = true;
};

absl::StatusOr<std::shared_ptr<Batch>> Prepare(BatchBuffers& shared, const v1::Measurement& kind,
                                               Pieces pieces) {
  Gpu& gpu = shared.gpu;
  if (!shared.device) {
    ASSIGN_OR_RETURN(shared.device,
                     gpu.Allocate(MemoryKind::kDevice, shared.largest.PackedBytes()));
    ASSIGN_OR_RETURN(shared.packed,
                     gpu.Allocate(MemoryKind::kPinned, shared.largest.PackedBytes()));
  }
  if (Buffer& spread = shared.spread[kind.memory()]; !spread) {
    const bool pinned = kind.memory() == v1::MEMORY_PINNED;
    ASSIGN_OR_RETURN(spread, gpu.Allocate(pinned ? MemoryKind::kPinned : MemoryKind::kPageable,
                                          shared.largest.SpreadBytes()));
  }
  auto batch = std::make_shared<Batch>(shared, kind, pieces);
  RETURN_IF_ERROR(batch->SetUp());
  return batch;
}

// `kind` has the direction, the memory and the strategy.
absl::StatusOr<Case> BatchCase(BatchBuffers& shared, const v1::Measurement& kind, Pieces pieces) {
  Case subject{.label = kind, .stream = *shared.stream};
  subject.label.set_copies(pieces.count);
  subject.label.set_bytes(pieces.PackedBytes());
  if (kind.strategy() == v1::STRATEGY_BATCH_CALL && !shared.gpu.traits().has_batch_call)
    subject.skip_reason = "cudaMemcpyBatchAsync needs a build and a driver with CUDA 12.8 or later";
  if (kind.strategy() == v1::STRATEGY_GATHER && kind.memory() == v1::MEMORY_PAGEABLE)
    subject.skip_reason = kUnreachableMemory;
  if (!subject.skip_reason.empty()) return subject;

  ASSIGN_OR_RETURN(const std::shared_ptr<Batch> timed, Prepare(shared, kind, pieces));
  subject.run = [timed] {
    timed->Run();
    return absl::OkStatus();
  };
  subject.verify = [&shared, timed, kind, pieces]() -> absl::Status {
    const uint64_t most = shared.host.verifiable_bytes();
    if (pieces.PackedBytes() <= most) return timed->Verify();
    const uint64_t bytes = std::min(pieces.bytes, most / 4);
    const auto count = static_cast<uint32_t>(std::min<uint64_t>(pieces.count, most / bytes));
    ASSIGN_OR_RETURN(const std::shared_ptr<Batch> prefix, Prepare(shared, kind, {count, bytes}));
    return prefix->Verify();
  };
  return subject;
}

}  // namespace

absl::Status MeasureBatches(const v1::RunSpec& run, RunContext& context) {
  const v1::BatchSpec& spec = run.batch();
  BatchBuffers shared{context.gpu, context.host, {spec.copies(), Largest(spec.sizes())}};
  v1::Measurement kind;
  for (const v1::Direction direction : AsEnums<v1::Direction>(spec.directions())) {
    kind.set_direction(direction);
    for (const v1::Memory memory : AsEnums<v1::Memory>(spec.memories())) {
      kind.set_memory(memory);
      for (const uint64_t size : spec.sizes()) {
        std::vector<Case> cases;
        for (const v1::Strategy strategy : AsEnums<v1::Strategy>(spec.strategies())) {
          kind.set_strategy(strategy);
          ASSIGN_OR_RETURN(cases.emplace_back(), BatchCase(shared, kind, {spec.copies(), size}));
        }
        RETURN_IF_ERROR(context.MeasureAndReport(cases, v1::CLOCK_HOST));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace gpuferry
