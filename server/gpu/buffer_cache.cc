#include "server/gpu/buffer_cache.h"

#include <algorithm>
#include <memory>

#include "common/base/status.h"
#include "common/base/units.h"

namespace gpuferry {

absl::StatusOr<Buffer> BufferCache::Take(MemoryKind kind, uint64_t bytes,
                                         const std::function<absl::StatusOr<Buffer>()>& allocate) {
  auto held = std::make_shared<Buffer>();
  const auto cached = std::ranges::find_if(
      cached_, [&](const Buffer& buffer) { return buffer->kind == kind && buffer->size == bytes; });
  if (cached == cached_.end()) {
    MakeRoomFor(bytes);
    ASSIGN_OR_RETURN(*held, allocate());
  } else {
    *held = std::move(*cached);
    cached_.erase(cached);
  }
  return Buffer(**held, [this, held] { Put(std::move(*held)); });
}

void BufferCache::MakeRoomFor(uint64_t bytes) {
  if (bytes >= 16 * kMiB) Clear();
}

void BufferCache::Put(Buffer buffer) {
  constexpr uint64_t kMostBytes = 384 * kMiB;
  constexpr size_t kMostBuffers = 16;
  uint64_t total = buffer->size;
  for (const Buffer& cached : cached_) total += cached->size;
  if (total <= kMostBytes && cached_.size() < kMostBuffers) cached_.push_back(std::move(buffer));
}

}  // namespace gpuferry
