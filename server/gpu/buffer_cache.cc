#include "server/gpu/buffer_cache.h"

#include <memory>

#include "lib/base/status.h"
#include "lib/base/units.h"

namespace gpuferry {

absl::StatusOr<Buffer> BufferCache::Take(MemoryKind kind, uint64_t bytes,
                                         const std::function<absl::StatusOr<Buffer>()>& allocate) {
  auto held = std::make_shared<Buffer>();
  auto cached = cached_.end();
  for (auto each = cached_.begin(); each != cached_.end(); ++each) {
    const uint64_t size = (*each)->size;
    const bool fits = size == bytes || (size > bytes && kind == MemoryKind::kPinned);
    if ((*each)->kind == kind && fits && (cached == cached_.end() || size < (*cached)->size))
      cached = each;
  }
  if (cached == cached_.end()) {
    MakeRoomFor(kind, bytes);
    ASSIGN_OR_RETURN(*held, allocate());
  } else {
    *held = std::move(*cached);
    cached_.erase(cached);
  }
  return Buffer((*held)->First(bytes), [this, held] { Put(std::move(*held)); });
}

void BufferCache::MakeRoomFor(MemoryKind kind, uint64_t bytes) {
  if (bytes < 32 * kMiB) return;
  std::erase_if(cached_, [&](const Buffer& buffer) {
    return kind == MemoryKind::kManaged || buffer->kind == MemoryKind::kManaged ||
           (buffer->kind == MemoryKind::kDevice) == (kind == MemoryKind::kDevice);
  });
}

void BufferCache::AdoptHostBuffers(BufferCache& other) {
  for (Buffer& buffer : other.cached_) {
    if (buffer->kind == MemoryKind::kPinned || buffer->kind == MemoryKind::kPageable)
      Put(std::move(buffer));
  }
  std::erase_if(other.cached_, [](const Buffer& buffer) { return !buffer; });
}

void BufferCache::Put(Buffer buffer) {
  constexpr uint64_t kMostBytes = 384 * kMiB;
  constexpr size_t kMostBuffers = 16;
  uint64_t total = buffer->size;
  for (const Buffer& cached : cached_) total += cached->size;
  if (total <= kMostBytes && cached_.size() < kMostBuffers) cached_.push_back(std::move(buffer));
}

}  // namespace gpuferry
