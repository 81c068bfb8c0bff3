#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <vector>

#include "server/gpu/memory.h"

namespace gpuferry {

// Keeps released buffers for a warm worker's next run or GPU, since pinning costs as much as
// measuring.
class BufferCache {
 public:
  // A cached buffer of this kind and size, the start of the smallest pinned one that is larger, or
  // else a new one from `allocate`. It must not outlive this.
  absl::StatusOr<Buffer> Take(MemoryKind kind, uint64_t bytes,
                              const std::function<absl::StatusOr<Buffer>()>& allocate);

  // Call before an allocation. A run's limits do not count cached buffers, so a large one clears
  // those on its side of the link.
  void MakeRoomFor(MemoryKind kind, uint64_t bytes);
  // Takes over the other's pinned and pageable buffers, which every GPU reaches at one address.
  void AdoptHostBuffers(BufferCache& other);
  void Clear() { cached_.clear(); }

 private:
  void Put(Buffer buffer);

  std::vector<Buffer> cached_;
};

}  // namespace gpuferry
