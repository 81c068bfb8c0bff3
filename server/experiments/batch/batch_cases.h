// Many small copies as cases for the harness.
#pragma once

#include <map>

#include "server/experiments/harness/harness.h"

namespace gpuferry {

struct Pieces {
  uint32_t count = 0;
  uint64_t bytes = 0;

  // From the start of one to the start of the next in host memory, which always leaves a gap.
  uint64_t Pitch() const { return (bytes / 256 + 1) * 256; }
  uint64_t PackedBytes() const { return count * bytes; }
  uint64_t SpreadBytes() const { return count * Pitch(); }
};

struct BatchKind {
  v1::Direction direction;
  v1::Memory memory;
  v1::Strategy strategy;

  // Why no machine could make such a batch. Empty if one could.
  std::string WhyImpossible() const;
};

// Owns the buffers that batches of up to `largest` share. Its cases must not outlive it.
class BatchCases {
 public:
  BatchCases(Gpu& gpu, Host& host, Pieces largest)
      : gpu_(gpu), host_(host), largest_(largest), stream_(gpu.CreateStream()) {}

  absl::StatusOr<Case> Make(const BatchKind& kind, Pieces pieces);

 private:
  class Batch;

  std::string SkipReason(const BatchKind& kind) const;
  absl::StatusOr<std::shared_ptr<Batch>> Prepare(const BatchKind& kind, Pieces pieces);

  Gpu& gpu_;
  Host& host_;
  Pieces largest_;
  Owned<Stream> stream_;
  Buffer device_;
  Buffer packed_;
  std::map<v1::Memory, Buffer> spread_;
};

}  // namespace gpuferry
