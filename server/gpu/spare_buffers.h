#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <vector>

#include "server/gpu/memory.h"

namespace gpuferry {

// Keeps released buffers for a warm worker's next run, since pinning costs as much as measuring.
class SpareBuffers {
 public:
  // A spare of this kind and size, or else a new one from `allocate`. It must not outlive this.
  absl::StatusOr<Buffer> Take(MemoryKind kind, uint64_t bytes,
                              const std::function<absl::StatusOr<Buffer>()>& allocate);

  // Before an allocation. A run's limits do not count spares, so they make way for a large one.
  void MakeRoomFor(uint64_t bytes);
  void Clear() { spares_.clear(); }

 private:
  void Keep(Buffer buffer);

  std::vector<Buffer> spares_;
};

}  // namespace gpuferry
