#include "server/experiments/file/page_cache.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "kernels/args.h"

namespace gpuferry {

absl::StatusOr<Buffer> MapFile(int fd, uint64_t bytes) {
  void* data = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, fd, 0);
  if (data == MAP_FAILED) return SystemError("cannot map the file");
  return Buffer(
      {.host = static_cast<std::byte*>(data), .size = bytes, .kind = MemoryKind::kPageable},
      [data, bytes] { munmap(data, bytes); });
}

std::optional<double> CachedFraction(int fd, uint64_t bytes) {
  struct stat about {};
  const bool told =
      fstat(fd, &about) == 0 &&
      (about.st_uid == geteuid() || access(fmt::format("/proc/self/fd/{}", fd).c_str(), W_OK) == 0);
  const absl::StatusOr<Buffer> mapping = MapFile(fd, bytes);
  if (!told || !mapping.ok()) return std::nullopt;
  const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  const uint64_t pages = CeilDiv(bytes, page);
  std::array<unsigned char, 16384> flags{};
  uint64_t cached = 0;
  for (uint64_t first = 0; first < pages; first += flags.size()) {
    const uint64_t count = std::min<uint64_t>(flags.size(), pages - first);
    if (mincore((*mapping)->host + first * page, count * page, flags.data()) != 0)
      return std::nullopt;
    cached += std::count_if(flags.begin(), flags.begin() + count,
                            [](unsigned char flag) { return (flag & 1) != 0; });
  }
  return static_cast<double>(cached) / static_cast<double>(pages);
}

}  // namespace gpuferry
