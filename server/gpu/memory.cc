#include "server/gpu/memory.h"

#include <sys/mman.h>

#include <array>

#include "lib/base/units.h"

namespace gpuferry {

std::string_view NameOf(MemoryKind kind) {
  constexpr std::array<std::string_view, 6> kNames = {"device",         "pageable",   "pinned",
                                                      "write-combined", "registered", "managed"};
  return kNames.at(static_cast<size_t>(kind));
}

absl::StatusOr<Buffer> MapPages(uint64_t bytes, Pages pages) {
  void* data =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | (pages == Pages::kSparse ? MAP_NORESERVE : 0), -1, 0);
  if (data == MAP_FAILED)
    return SystemError(fmt::format("cannot allocate {} of host memory", FormatBytes(bytes)));
  if (pages != Pages::kDefault)
    madvise(data, bytes, pages == Pages::kHuge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return Buffer(
      {.host = static_cast<std::byte*>(data), .size = bytes, .kind = MemoryKind::kPageable},
      [data, bytes] { munmap(data, bytes); });
}

}  // namespace gpuferry
