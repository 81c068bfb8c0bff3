#pragma once

#include "lib/base/units.h"
#include "server/experiments/core/experiment.h"

namespace gpuferry {

// Puts a file through the transform kernel. The strategies differ in how the input reaches the
// kernel; results always come back chunk by chunk through one ring of pinned buffers.
class FilePipeline {
 public:
  static constexpr uint32_t kSlots = 4;

  // The size of a ring slot when the GPU may use `device_memory`.
  static uint64_t ChunkBytes(uint64_t device_memory) {
    return std::min(16 * kMiB, device_memory / kSlots / 4096 * 4096);
  }

  FilePipeline(RunContext& context, int input, uint64_t size, uint64_t device_memory,
               uint32_t readers)
      : context_(context),
        input_(input),
        size_(size),
        chunk_(std::min(ChunkBytes(device_memory), size)),
        readers_(readers) {}

  // Gets the memory that a strategy needs, and returns how long that took, the shared ring
  // included. UNIMPLEMENTED if the strategy cannot be used here.
  absl::StatusOr<double> SetUp(v1::Strategy strategy);

  // Takes each chunk of the result, in order.
  using Sink = std::function<absl::Status(uint64_t offset, Span chunk)>;

  // Transforms the first `bytes` of the file.
  absl::Status Run(v1::Strategy strategy, uint32_t passes, uint64_t bytes,
                   const Sink& sink = nullptr);

  // Fails with DATA_LOSS unless `chunk` holds what the CPU makes of the input at `offset`.
  absl::Status Check(uint32_t passes, uint64_t offset, Span chunk);

 private:
  struct Slot {
    Buffer host;
    Buffer device;
    Owned<Stream> stream;
  };

  absl::Status Issue(v1::Strategy strategy, uint32_t passes, uint64_t offset, uint64_t bytes,
                     const Slot& slot);
  void Transform(Span to, Span from, Stream stream);

  RunContext& context_;
  int input_;
  uint64_t size_;
  uint64_t chunk_;
  uint32_t readers_;
  std::vector<Slot> ring_;
  double ring_seconds_ = 0;
  Buffer whole_;
  Buffer mapping_;
  Buffer registered_;
};

}  // namespace gpuferry
