#include "server/experiments/copies/node_cases.h"

namespace gpuferry {

absl::Status MeasureEachNode(RunContext& context, CopyCases& copies, uint64_t bytes) {
  const std::vector<uint32_t> nodes = context.host.nodes();
  if (nodes.size() < 2) return absl::OkStatus();
  for (const uint32_t node : nodes) {
    const absl::StatusOr<Buffer> pages = context.host.AllocateOnNode(node, bytes);
    const absl::StatusOr<Buffer> pinned =
        pages.ok() ? context.gpu.Register(**pages, Access::kReadWrite) : pages.status();
    if (!pinned.ok() && !absl::IsUnimplemented(pinned.status())) return pinned.status();
    std::vector<Case> cases;
    for (const v1::Direction direction : {v1::DIRECTION_H2D, v1::DIRECTION_D2H}) {
      const CopyKind kind{.direction = direction, .memory = v1::MEMORY_REGISTERED};
      ASSIGN_OR_RETURN(
          Case subject,
          copies.MakeWith(kind, pinned.ok() ? **pinned : Span{.size = bytes}, context.gpu));
      subject.skip_reason = MessageOf(pinned.status());
      subject.label.set_numa_node(node);
      cases.push_back(std::move(subject));
    }
    RETURN_IF_ERROR(context.MeasureAndReport(cases, v1::CLOCK_DEVICE));
  }
  return absl::OkStatus();
}

}  // namespace gpuferry
