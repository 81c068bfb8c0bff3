#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "lib/base/status.h"
#include "server/gpu/owned.h"

namespace gpuferry {

enum class MemoryKind { kDevice, kPageable, kPinned, kWriteCombined, kRegistered, kManaged };
enum class Access { kReadWrite, kReadOnly };

std::string_view NameOf(MemoryKind kind);

// A borrowed range of memory. An address is null where that side cannot reach it.
struct Span {
  std::byte* host = nullptr;
  std::byte* device = nullptr;
  uint64_t size = 0;
  MemoryKind kind = MemoryKind::kDevice;

  Span Part(uint64_t offset, uint64_t bytes) const {
    return {host == nullptr ? nullptr : host + offset,
            device == nullptr ? nullptr : device + offset, bytes, kind};
  }
  Span First(uint64_t bytes) const { return Part(0, bytes); }
  // The address that copies use.
  std::byte* address() const { return host != nullptr ? host : device; }
};

using Buffer = Owned<Span>;

enum class Pages {
  // Small pages, backed only where touched, so that the simulator can hold buffers of any size.
  kSparse,
  // Huge pages where the system grants them, which makes pinning quicker.
  kHuge,
  // Whatever the system gives a large malloc.
  kDefault,
};

// Pageable memory that starts on a page boundary.
absl::StatusOr<Buffer> MapPages(uint64_t bytes, Pages pages);

}  // namespace gpuferry
