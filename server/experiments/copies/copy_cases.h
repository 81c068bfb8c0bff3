// Single copies as cases for the harness.
#pragma once

#include <map>

#include "server/experiments/core/experiment.h"
#include "server/experiments/harness/opposing_traffic.h"

namespace gpuferry {

struct CopyKind {
  // Not DIRECTION_DUPLEX, which is `duplex` with each of the two directions.
  v1::Direction direction = v1::DIRECTION_H2D;
  bool duplex = false;
  // Unspecified for D2D.
  v1::Memory memory = v1::MEMORY_PINNED;
  // Unspecified for managed memory.
  v1::Engine engine = v1::ENGINE_COPY;
  v1::Call call = v1::CALL_ASYNC;
  // They share each copy in equal parts.
  uint32_t streams = 1;

  bool IsFresh() const { return memory == v1::MEMORY_FRESH || memory == v1::MEMORY_FRESH_HUGE; }
  bool IsManaged() const {
    return memory == v1::MEMORY_MANAGED || memory == v1::MEMORY_MANAGED_PREFETCH;
  }
  // Whether one kernel moves both directions, each between buffers of its own.
  bool IsDuplexKernel() const { return duplex && engine == v1::ENGINE_KERNEL; }
  // The memory at the end that is not this GPU, and that of the opposing traffic in duplex.
  MemoryKind HostKind() const;
  MemoryKind OpposingKind() const { return IsManaged() ? MemoryKind::kPinned : HostKind(); }
  // Why no machine could make such a copy. Empty if one could.
  std::string WhyImpossible() const;
};

// Owns the buffers that copies of up to `largest` bytes share. Its cases must not outlive it.
class CopyCases {
 public:
  CopyCases(Gpu& gpu, Host& host, uint64_t largest)
      : gpu_(gpu), host_(host), largest_(largest), stream_(gpu.CreateStream()) {}

  // A case that copies `bytes`, and verifies them, with any `background` traffic flowing for both.
  absl::StatusOr<Case> Make(const CopyKind& kind, uint64_t bytes, Background background = nullptr);

  // The same, with `remote` in place of the host buffer, or of the destination for D2D. `owner` is
  // the GPU that can reach it.
  absl::StatusOr<Case> MakeWith(const CopyKind& kind, Span remote, Gpu& owner,
                                Background background = nullptr);

  // The buffer that those cases copy from and to.
  absl::StatusOr<Span> HostBuffer(MemoryKind kind) { return Shared(kind, 0, largest_); }

 private:
  std::string SkipReason(const CopyKind& kind) const;
  absl::StatusOr<Case> MakeFresh(const CopyKind& kind, uint64_t bytes);
  // `which` is 0, or 1 for a copy that needs a second buffer of one kind.
  absl::StatusOr<Span> Shared(MemoryKind kind, int which, uint64_t bytes);
  void Issue(const CopyKind& kind, const std::vector<Route>& routes);
  void IssueInParts(Route whole, uint32_t streams);
  absl::Status Verify(const CopyKind& kind, std::vector<Route> routes, const Case& subject,
                      Gpu& owner);

  Gpu& gpu_;
  Host& host_;
  uint64_t largest_;
  Owned<Stream> stream_;
  // For a copy in parts: the streams after the first, and the event that forks and joins them.
  std::vector<Owned<Stream>> other_streams_;
  Owned<Event> handover_;
  absl::StatusOr<Buffer> fresh_;
  std::map<std::pair<MemoryKind, int>, Buffer> buffers_;
  std::map<MemoryKind, OpposingTraffic> opposing_;
};

// Measures and reports pinned copies each way between the GPU and each NUMA node, if there are
// several.
absl::Status MeasureEachNode(RunContext& context, CopyCases& copies, uint64_t bytes);

}  // namespace gpuferry
