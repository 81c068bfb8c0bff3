#include <absl/cleanup/cleanup.h>

#include "lib/model/errors.h"
#include "server/experiments/copies/copy_cases.h"
#include "server/experiments/topology/findings.h"

namespace gpuferry {
namespace {

absl::Status Resolve(v1::RunSpec& run, const SpecContext& /*context*/) {
  v1::TopologySpec& spec = *run.mutable_topology();
  if (!spec.has_size()) spec.set_size(64 * kMiB);
  return spec.size() > 0 ? absl::OkStatus() : BadInput("size: 0 is below the smallest possible, 1");
}

ResourceNeeds NeedsOf(const v1::RunSpec& run, uint32_t gpus) {
  const uint64_t size = run.topology().size();
  ResourceNeeds needs;
  needs.AddMemory(MemoryKind::kPinned,
                  SaturatingAdd(SaturatingMultiply(size, 2), OpposingTraffic::kBytes * (gpus - 1)));
  needs.AddMemory(MemoryKind::kDevice, SaturatingAdd(size, OpposingTraffic::kBytes));
  needs.AddCases(gpus == 1 ? 2 : 4 + 3 * (gpus - 1), size);
  return needs;
}

// The GPU alone, beside each other GPU, and beside all of them.
absl::Status MeasureSharing(RunContext& context, CopyCases& copies, uint64_t bytes) {
  std::vector<OpposingTraffic> loads;
  for (const PeerGpu& peer : context.peers) {
    RETURN_IF_ERROR(peer.near([&]() -> absl::Status {
      ASSIGN_OR_RETURN(OpposingTraffic load,
                       OpposingTraffic::Allocate(*peer.gpu, MemoryKind::kPinned));
      loads.push_back(std::move(load));
      return absl::OkStatus();
    }));
  }
  for (const v1::Direction direction : {v1::DIRECTION_H2D, v1::DIRECTION_D2H}) {
    std::vector<Case> cases;
    const auto add_beside = [&](size_t first, size_t end) -> absl::Status {
      const auto start_loads = [&loads, direction, first, end] {
        std::vector<Traffic> traffic;
        for (size_t i = first; i < end; ++i) traffic.push_back(loads[i].Start(direction));
        return traffic;
      };
      ASSIGN_OR_RETURN(cases.emplace_back(),
                       copies.Make({.direction = direction}, bytes, start_loads));
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(add_beside(0, 0));
    if (!loads.empty()) {
      RETURN_IF_ERROR(add_beside(0, loads.size()));
      cases.back().label.set_all_at_once(true);
    }
    for (size_t i = 0; i < loads.size() && direction == v1::DIRECTION_H2D; ++i) {
      RETURN_IF_ERROR(add_beside(i, i + 1));
      cases.back().label.set_peer_gpu(context.peers[i].device->index());
    }
    RETURN_IF_ERROR(context.MeasureAndReport(cases, v1::CLOCK_DEVICE));
  }
  return absl::OkStatus();
}

absl::Status MeasurePeerCopies(RunContext& context, CopyCases& copies, uint64_t bytes,
                               const PeerGpu& peer) {
  ASSIGN_OR_RETURN(const Buffer remote, peer.gpu->Allocate(MemoryKind::kDevice, bytes));
  // Without peer access the driver copies through the host, partly on the calling thread.
  const CopyKind kind{
      .direction = v1::DIRECTION_D2D, .memory = v1::MEMORY_UNSPECIFIED, .call = v1::CALL_WAITED};
  // A warm worker would keep it on for later runs.
  const absl::Cleanup turn_off = [&] {
    context.gpu.SetPeerAccess(*peer.gpu, false);
    peer.gpu->SetPeerAccess(context.gpu, false);
  };
  absl::Status direct_copy;
  for (const bool direct : {true, false}) {
    ASSIGN_OR_RETURN(Case subject, copies.MakeWith(kind, *remote, *peer.gpu));
    subject.label.set_peer_gpu(peer.device->index());
    subject.label.set_peer_access(direct);
    const bool there = context.gpu.SetPeerAccess(*peer.gpu, direct);
    const bool back = peer.gpu->SetPeerAccess(context.gpu, direct);
    if (direct && !(there && back)) subject.skip_reason = "these GPUs have no peer access";
    const absl::Status status = context.MeasureAndReport({subject}, v1::CLOCK_HOST);
    if (!direct || ReasonOf(status) != v1::ERROR_REASON_WRONG_DATA) RETURN_IF_ERROR(status);
    if (direct) direct_copy = status;
  }
  // The same data arrived right through the host, so the GPUs are not to blame.
  if (!direct_copy.ok()) {
    context.late_error.Update(
        Failure(v1::ERROR_REASON_WRONG_PEER_DATA,
                fmt::format("direct copies from GPU {} to GPU {} lose data", context.device.index(),
                            peer.device->index()),
                "a translating IOMMU or PCIe ACS does that; boot with iommu=pt, and turn ACS off"));
  }
  return peer.gpu->status();
}

absl::Status Run(const v1::RunSpec& run, RunContext& context) {
  const uint64_t bytes = run.topology().size();
  CopyCases copies(context.gpu, context.host, bytes);
  RETURN_IF_ERROR(MeasureSharing(context, copies, bytes));
  RETURN_IF_ERROR(MeasureEachNode(context, copies, bytes));
  for (const PeerGpu& peer : context.peers)
    RETURN_IF_ERROR(MeasurePeerCopies(context, copies, bytes, peer));
  return absl::OkStatus();
}

}  // namespace

extern const Experiment kTopologyExperiment = {
    v1::EXPERIMENT_TOPOLOGY, GpuUse::kAllTogether, Resolve, NeedsOf, Run,
    ExplainTopology,         AnswerTopology};

}  // namespace gpuferry
