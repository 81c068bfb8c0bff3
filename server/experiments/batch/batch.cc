#include "server/experiments/batch/batch.h"

#include "server/experiments/core/experiment.h"
#include "server/experiments/core/spec_rules.h"

namespace gpuferry {
namespace {

constexpr uint32_t kMostCopies = 10'000;
constexpr uint64_t kLargestPiece = 64 * kMiB;

absl::Status Resolve(v1::RunSpec& run, const SpecContext& /*context*/) {
  v1::BatchSpec& spec = *run.mutable_batch();
  RETURN_IF_ERROR(ResolveNumbers("sizes", *spec.mutable_sizes(), StepsOfFour(64, 256 * kKiB)));
  if (Largest(spec.sizes()) > kLargestPiece) {
    return WithHint(BadInput("sizes: {} is above the largest piece, {}",
                             FormatBytes(Largest(spec.sizes())), FormatBytes(kLargestPiece)),
                    "the transfer experiment measures large copies");
  }
  if (!spec.has_copies()) spec.set_copies(1000);
  RETURN_IF_ERROR(CheckRange("copies", spec.copies(), 1, kMostCopies));
  RETURN_IF_ERROR(ResolveChoices(spec, "directions", {v1::DIRECTION_H2D},
                                 {v1::DIRECTION_H2D, v1::DIRECTION_D2H}));
  RETURN_IF_ERROR(ResolveChoices(spec, "memories", {v1::MEMORY_PINNED},
                                 {v1::MEMORY_PINNED, v1::MEMORY_PAGEABLE}));
  const std::vector<int> all = {v1::STRATEGY_ONE_BY_ONE, v1::STRATEGY_PACKED,
                                v1::STRATEGY_2D,         v1::STRATEGY_GRAPH,
                                v1::STRATEGY_GATHER,     v1::STRATEGY_BATCH_CALL};
  RETURN_IF_ERROR(ResolveChoices(spec, "strategies", all, all));
  if (spec.strategies_size() == 1 && spec.strategies(0) == v1::STRATEGY_GATHER &&
      !Has(spec.memories(), v1::MEMORY_PINNED))
    return BadInput("strategies: no such batch is possible: {}", kUnreachableMemory);
  return absl::OkStatus();
}

ResourceNeeds NeedsOf(const v1::RunSpec& run, uint32_t /*gpus*/) {
  const v1::BatchSpec& spec = run.batch();
  const Pieces largest{spec.copies(), Largest(spec.sizes())};
  ResourceNeeds needs;
  needs.AddMemory(MemoryKind::kDevice, largest.PackedBytes());
  needs.AddMemory(MemoryKind::kPinned, largest.PackedBytes());
  for (const int memory : spec.memories()) {
    needs.AddMemory(memory == v1::MEMORY_PINNED ? MemoryKind::kPinned : MemoryKind::kPageable,
                    largest.SpreadBytes());
  }
  const uint64_t cases =
      static_cast<uint64_t>(spec.directions_size()) * spec.memories_size() * spec.strategies_size();
  for (const uint64_t size : spec.sizes()) needs.AddCases(cases, size * spec.copies());
  return needs;
}

}  // namespace

extern const Experiment kBatchExperiment = {
    v1::EXPERIMENT_BATCH, GpuUse::kFirstByDefault, Resolve, NeedsOf, MeasureBatches,
    ExplainBatch,         EachGpu<AnswerBatch>};

}  // namespace gpuferry
