#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <vector>

#include "server/gpu/memory.h"

namespace gpuferry {

// Keeps released buffers for a warm worker's next run, since pinning costs as much as measuring.
class BufferCache {
 public:
  // A cached buffer of this kind and size, or else a new one from `allocate`. It must not outlive
  // this.
  absl::StatusOr<Buffer> Take(MemoryKind kind, uint64_t bytes,
                              const std::function<absl::StatusOr<Buffer>()>& allocate);

  // Call before an allocation. A run's limits do not count cached buffers, so a large one clears
  // them.
  void MakeRoomFor(uint64_t bytes);
  void Clear() { cached_.clear(); }

 private:
  void Put(Buffer buffer);

  std::vector<Buffer> cached_;
};

}  // namespace gpuferry
