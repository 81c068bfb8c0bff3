#include "server/gpu/simulator/sim_memory.h"

#include <algorithm>
#include <memory>

#include "lib/base/units.h"

namespace gpuferry {
namespace {

constexpr double kDriverCallSeconds = 100e-6;

}  // namespace

absl::StatusOr<Buffer> SimMemory::Allocate(MemoryKind kind, uint64_t bytes) {
  const uint64_t on_device =
      kind == MemoryKind::kDevice || kind == MemoryKind::kManaged ? bytes : 0;
  if (host_.RefusesAllocation() || on_device > host_.config().model.memory_bytes - device_bytes_) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "the simulator could not allocate {} of {} memory: out of memory",
                 FormatBytes(bytes), NameOf(kind));
  }
  ASSIGN_OR_RETURN(Buffer pages,
                   on_device > 0 ? MapPages(bytes, Pages::kSparse) : host_.MapBoundPages(bytes));
  std::byte* data = pages->host;
  if (kind == MemoryKind::kPinned) {
    host_.pinned()[data] = bytes;
  } else {
    regions_[data] = {bytes, kind};
  }
  device_bytes_ += on_device;
  // Fresh pageable memory is paid for when its pages are first touched.
  if (kind != MemoryKind::kPageable) host_.Spend(kDriverCallSeconds);
  if (on_device == 0) host_.Spend(static_cast<double>(bytes) / host_.config().pinning_rate);
  return Buffer({kind == MemoryKind::kDevice ? nullptr : data,
                 kind == MemoryKind::kPageable ? nullptr : data, bytes, kind},
                [this, data, bytes, on_device, kept = std::make_shared<Buffer>(std::move(pages))] {
                  Migrate(data, bytes, Side::kHost);
                  regions_.erase(data);
                  host_.pinned().erase(data);
                  device_bytes_ -= on_device;
                });
}

Buffer SimMemory::Register(Span pageable) {
  host_.Spend((kDriverCallSeconds +
               static_cast<double>(pageable.size) / (2 * host_.config().pinning_rate)) *
              host_.Noise());
  regions_[pageable.host] = {pageable.size, MemoryKind::kRegistered};
  return {{pageable.host, pageable.host, pageable.size, MemoryKind::kRegistered},
          [this, data = pageable.host] { regions_.erase(data); }};
}

MemoryKind SimMemory::KindAt(const void* address) const {
  const auto* byte = static_cast<const std::byte*>(address);
  if (auto pinned = host_.pinned().upper_bound(byte); pinned != host_.pinned().begin()) {
    --pinned;
    if (byte < pinned->first + pinned->second) return MemoryKind::kPinned;
  }
  auto region = regions_.upper_bound(byte);
  if (region == regions_.begin()) return MemoryKind::kPageable;
  --region;
  return byte < region->first + region->second.size ? region->second.kind : MemoryKind::kPageable;
}

uint64_t SimMemory::Migrate(const void* address, uint64_t bytes, Side side) {
  const auto* first = static_cast<const std::byte*>(address);
  const std::byte* end = first + bytes;
  uint64_t was_on_device = 0;
  auto range = on_device_.upper_bound(first);
  if (range != on_device_.begin() && std::prev(range)->second > first) --range;
  while (range != on_device_.end() && range->first < end) {
    const auto [start, stop] = *range;
    was_on_device += std::min(stop, end) - std::max(start, first);
    range = on_device_.erase(range);
    if (start < first) on_device_[start] = first;
    if (stop > end) on_device_[end] = stop;
  }
  if (side == Side::kHost) return was_on_device;
  on_device_[first] = end;
  return bytes - was_on_device;
}

}  // namespace gpuferry
