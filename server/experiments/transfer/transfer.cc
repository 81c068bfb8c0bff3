#include <set>

#include "server/experiments/copies/copy_cases.h"
#include "server/experiments/core/experiment.h"
#include "server/experiments/core/spec_rules.h"
#include "server/experiments/transfer/findings.h"

namespace gpuferry {
namespace {

constexpr uint32_t kMostStreams = 32;

// The copies that are compared with each other in one direction.
std::vector<CopyKind> CopyKindsOf(const v1::TransferSpec& spec, v1::Direction direction) {
  const bool duplex = direction == v1::DIRECTION_DUPLEX;
  const std::vector ways =
      duplex ? std::vector{v1::DIRECTION_H2D, v1::DIRECTION_D2H} : std::vector{direction};
  const std::vector memories = direction == v1::DIRECTION_D2D
                                   ? std::vector{v1::MEMORY_UNSPECIFIED}
                                   : AsEnums<v1::Memory>(spec.memories());
  std::vector<CopyKind> kinds;
  for (const v1::Direction way : ways) {
    for (const v1::Call call : AsEnums<v1::Call>(spec.calls())) {
      for (const v1::Memory memory : memories) {
        CopyKind kind{way, duplex, memory, v1::ENGINE_UNSPECIFIED, call};
        for (const v1::Engine engine : kind.IsManaged() ? std::vector{v1::ENGINE_UNSPECIFIED}
                                                        : AsEnums<v1::Engine>(spec.engines())) {
          kind.engine = engine;
          if (spec.stream_counts().empty()) kinds.push_back(kind);
          for (const uint32_t streams : spec.stream_counts())
            kinds.emplace_back(kind).streams = streams;
        }
      }
    }
  }
  return kinds;
}

// What keeps the spec off the device clock; empty if nothing does.
std::string NeedsHostClock(const v1::TransferSpec& spec) {
  const bool only_d2d = spec.directions_size() == 1 && spec.directions(0) == v1::DIRECTION_D2D;
  for (const v1::Memory memory : {v1::MEMORY_PAGEABLE, v1::MEMORY_FRESH, v1::MEMORY_FRESH_HUGE,
                                  v1::MEMORY_MANAGED, v1::MEMORY_MANAGED_PREFETCH}) {
    if (Has(spec.memories(), memory) && !only_d2d) return NameOf(memory) + " memory";
  }
  for (const v1::Call call : {v1::CALL_BLOCKING, v1::CALL_WAITED}) {
    if (Has(spec.calls(), call)) return NameOf(call) + " calls";
  }
  return "";
}

absl::Status CheckAnyIsPossible(const v1::TransferSpec& spec) {
  std::string reason;
  for (const v1::Direction direction : AsEnums<v1::Direction>(spec.directions())) {
    for (const CopyKind& kind : CopyKindsOf(spec, direction)) {
      if (reason = kind.WhyImpossible(); reason.empty()) return absl::OkStatus();
    }
  }
  return BadInput("{}: no such copy is possible: {}",
                  !Has(spec.engines(), v1::ENGINE_COPY) ? "engines"
                  : spec.stream_counts().empty()        ? "memories"
                                                        : "stream_counts",
                  reason);
}

absl::Status Resolve(v1::RunSpec& run, const SpecContext& /*context*/) {
  v1::TransferSpec& spec = *run.mutable_transfer();
  RETURN_IF_ERROR(ResolveNumbers("sizes", *spec.mutable_sizes(), StepsOfFour(kKiB, 256 * kMiB)));
  RETURN_IF_ERROR(ResolveChoices(spec, "directions", {v1::DIRECTION_H2D, v1::DIRECTION_D2H}));
  RETURN_IF_ERROR(ResolveChoices(spec, "memories", {v1::MEMORY_PINNED, v1::MEMORY_PAGEABLE}));
  RETURN_IF_ERROR(ResolveChoices(spec, "engines", {v1::ENGINE_COPY}));
  RETURN_IF_ERROR(ResolveCounts("stream_counts", *spec.mutable_stream_counts(), kMostStreams));
  const std::string host_only = NeedsHostClock(spec);
  if (!spec.has_clock()) spec.set_clock(host_only.empty() ? v1::CLOCK_DEVICE : v1::CLOCK_HOST);
  RETURN_IF_ERROR(CheckChoice("clock", spec.clock()));
  const bool on_device = spec.clock() == v1::CLOCK_DEVICE;
  if (on_device && !host_only.empty())
    return WithHint(BadInput("clock: the device clock cannot time {}", host_only),
                    "use --clock host");
  RETURN_IF_ERROR(ResolveChoices(spec, "calls", {on_device ? v1::CALL_ASYNC : v1::CALL_WAITED}));
  RETURN_IF_ERROR(CheckAnyIsPossible(spec));
  return spec.has_repeats() ? CheckRange("repeats", spec.repeats(), 1, 1e6) : absl::OkStatus();
}

ResourceNeeds NeedsOf(const v1::RunSpec& run, uint32_t /*gpus*/) {
  const v1::TransferSpec& spec = run.transfer();
  ResourceNeeds needs;
  // As CopyCases allocates them: the first (0) and the second (1) buffer of each kind.
  std::set<std::pair<MemoryKind, int>> buffers = {{MemoryKind::kDevice, 0}};
  std::set<MemoryKind> opposing;
  for (const v1::Direction direction : AsEnums<v1::Direction>(spec.directions())) {
    const std::vector<CopyKind> kinds = CopyKindsOf(spec, direction);
    for (const uint64_t size : spec.sizes()) needs.AddCases(kinds.size(), size);
    for (const CopyKind& kind : kinds) {
      buffers.insert({kind.HostKind(), direction == v1::DIRECTION_D2D || kind.IsFresh() ? 1 : 0});
      if (kind.IsDuplexKernel()) buffers.insert({{kind.HostKind(), 1}, {MemoryKind::kDevice, 1}});
      if (kind.duplex && !kind.IsDuplexKernel()) opposing.insert(kind.OpposingKind());
    }
  }
  for (const auto& [kind, which] : buffers) needs.AddMemory(kind, Largest(spec.sizes()));
  for (const MemoryKind kind : opposing) {
    needs.AddMemory(kind, OpposingTraffic::kBytes);
    needs.AddMemory(MemoryKind::kDevice, OpposingTraffic::kBytes);
  }
  return needs;
}

// The duplex kernel moves both directions in each launch, so one case gives both figures.
absl::Status MeasureTogether(const v1::TransferSpec& spec, const std::vector<CopyKind>& kinds,
                             uint64_t size, CopyCases& copies, RunContext& context) {
  std::vector<Case> cases;
  std::vector<size_t> case_of;
  for (const CopyKind& kind : kinds) {
    // In duplex, the second half of the kinds is the first half in the other direction.
    if (kind.IsDuplexKernel() && kind.direction == v1::DIRECTION_D2H) {
      case_of.push_back(case_of[case_of.size() - kinds.size() / 2]);
      continue;
    }
    case_of.push_back(cases.size());
    ASSIGN_OR_RETURN(cases.emplace_back(), copies.Make(kind, size));
    cases.back().repeats = spec.repeats();
  }
  ASSIGN_OR_RETURN(const Measurements measured, context.harness.Measure(cases, spec.clock()));
  Measurements results;
  for (size_t i = 0; i < kinds.size(); ++i)
    results.emplace_back(measured[case_of[i]]).set_direction(kinds[i].direction);
  return context.Report(results);
}

absl::Status Run(const v1::RunSpec& run, RunContext& context) {
  const v1::TransferSpec& spec = run.transfer();
  CopyCases copies(context.gpu, context.host, Largest(spec.sizes()));
  for (const uint64_t size : spec.sizes()) {
    for (const v1::Direction direction : AsEnums<v1::Direction>(spec.directions())) {
      RETURN_IF_ERROR(MeasureTogether(spec, CopyKindsOf(spec, direction), size, copies, context));
    }
  }
  return absl::OkStatus();
}

}  // namespace

extern const Experiment kTransferExperiment = {
    v1::EXPERIMENT_TRANSFER, GpuUse::kFirstByDefault, Resolve, NeedsOf, Run,
    ExplainTransfer,         EachGpu<AnswerTransfer>};

}  // namespace gpuferry
