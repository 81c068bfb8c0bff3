#include "server/gpu/cuda/linux_host.h"

#include <sys/prctl.h>

#include <algorithm>
#include <atomic>

#include "kernels/args.h"
#include "lib/base/clock.h"
#include "lib/base/files.h"
#include "lib/base/units.h"

namespace gpuferry {

LinuxHost::LinuxHost(const HostTopology& topology, uint32_t threads, CpuList cpus)
    : topology_(topology),
      pool_(threads, [&topology, cpus = std::move(cpus)] { topology.BindThread(cpus); }) {}

double LinuxHost::Now() { return SystemClock().Now(); }

void LinuxHost::SpinUntil(double time) {
  while (Now() < time) {
  }
}

bool LinuxHost::grants_huge_pages() const {
  const std::string mode =
      ReadFile("/sys/kernel/mm/transparent_hugepage/enabled").value_or("[never]");
  return mode.find("[never]") == std::string::npos && prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) != 1;
}

absl::StatusOr<Buffer> LinuxHost::AllocateOnNode(uint32_t node, uint64_t bytes) {
  ASSIGN_OR_RETURN(Buffer pages, MapPages(bytes, Pages::kHuge));
  if (!topology_.BindMemory(pages->host, bytes, node))
    return absl::UnimplementedError("this process may not bind memory to a NUMA node");
  return pages;
}

void LinuxHost::RunBatch(uint32_t threads, uint64_t items, CpuCost /*cost*/, Body body) {
  const auto parts = static_cast<uint32_t>(std::min<uint64_t>({threads, pool_.size(), items}));
  // Whole cache lines for each thread, where items are small and many.
  const uint64_t granule = items > uint64_t{parts} * 4096 ? 64 : 1;
  pool_.Run(parts, [&](uint32_t part) {
    body(PartStart(items, granule, part, parts), PartStart(items, granule, part + 1, parts));
  });
}

absl::Status LinuxHost::ReadAt(int fd, uint64_t offset, Span to, uint32_t threads) {
  // Pieces are taken one by one, so that a slow thread holds up nobody.
  constexpr uint64_t kPiece = 512 * kKiB;
  std::vector<absl::Status> results(
      std::min<uint64_t>({threads, pool_.size(), CeilDiv(to.size, kPiece)}));
  std::atomic<uint64_t> next = 0;
  pool_.Run(static_cast<uint32_t>(results.size()), [&](uint32_t reader) {
    for (uint64_t at = next.fetch_add(kPiece); at < to.size && results[reader].ok();
         at = next.fetch_add(kPiece)) {
      results[reader] = ReadExactly(fd, offset + at, to.host + at, std::min(kPiece, to.size - at));
    }
  });
  for (const absl::Status& result : results) RETURN_IF_ERROR(result);
  return absl::OkStatus();
}

absl::Status LinuxHost::WriteAt(int fd, uint64_t offset, Span from) {
  return WriteExactly(fd, offset, from.host, from.size);
}

}  // namespace gpuferry
