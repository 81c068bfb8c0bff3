#include "server/gpu/spare_buffers.h"

#include <algorithm>
#include <memory>

#include "common/base/status.h"
#include "common/base/units.h"

namespace gpuferry {

absl::StatusOr<Buffer> SpareBuffers::Take(MemoryKind kind, uint64_t bytes,
                                          const std::function<absl::StatusOr<Buffer>()>& allocate) {
  auto held = std::make_shared<Buffer>();
  const auto spare = std::ranges::find_if(
      spares_, [&](const Buffer& buffer) { return buffer->kind == kind && buffer->size == bytes; });
  if (spare == spares_.end()) {
    MakeRoomFor(bytes);
    ASSIGN_OR_RETURN(*held, allocate());
  } else {
    *held = std::move(*spare);
    spares_.erase(spare);
  }
  return Buffer(**held, [this, held] { Keep(std::move(*held)); });
}

void SpareBuffers::MakeRoomFor(uint64_t bytes) {
  if (bytes >= 16 * kMiB) Clear();
}

void SpareBuffers::Keep(Buffer buffer) {
  constexpr uint64_t kMostBytes = 384 * kMiB;
  constexpr size_t kMostBuffers = 16;
  uint64_t total = buffer->size;
  for (const Buffer& spare : spares_) total += spare->size;
  if (total <= kMostBytes && spares_.size() < kMostBuffers) spares_.push_back(std::move(buffer));
}

}  // namespace gpuferry
