#include "common/model/checks.h"
#include "server/experiments/check/verdict.h"
#include "server/experiments/copies/node_cases.h"
#include "server/experiments/core/spec_rules.h"
#include "server/experiments/pipelines/strategy_bench.h"

namespace gpuferry {
namespace {

Work OverlapWork() {
  return Work::Of(WorkloadOf(v1::WORKLOAD_SYNTHETIC), v1::DTYPE_FLOAT32, kMiB / 2, 8, 1);
}

absl::Status Resolve(v1::RunSpec& run, const SpecContext& context) {
  v1::CheckSpec& spec = *run.mutable_check();
  v1::RunSpec own;
  *own.mutable_check() = context.floors;
  own.mutable_sampling()->set_precision(0.01);
  own.mutable_sampling()->set_min_samples(9);
  own.mutable_sampling()->set_case_seconds(0.02);
  v1::RunSpec asked = own;
  asked.mutable_sampling()->MergeFrom(run.sampling());
  spec.clear_standard();
  asked.mutable_check()->MergeFrom(spec);

  spec = asked.check();
  spec.set_standard(asked.SerializeAsString() == own.SerializeAsString());
  *run.mutable_sampling() = asked.sampling();
  RETURN_IF_ERROR(CheckRange("min_h2d_bytes_per_second", spec.min_h2d_bytes_per_second(), 0, 1e15));
  return CheckRange("min_d2h_bytes_per_second", spec.min_d2h_bytes_per_second(), 0, 1e15);
}

ResourceNeeds NeedsOf(const v1::RunSpec& /*run*/, uint32_t /*gpus*/) {
  ResourceNeeds needs;
  needs.AddMemory(MemoryKind::kPinned, 2 * kCheckBytes + OpposingTraffic::kBytes);
  needs.AddMemory(MemoryKind::kPageable, kCheckBytes);
  needs.AddMemory(MemoryKind::kDevice, kCheckBytes + OpposingTraffic::kBytes);
  needs.AddCases(13, kCheckBytes / 2);
  return needs;
}

absl::Status MeasureCopies(RunContext& context) {
  CopyCases copies(context.gpu, context.host, kCheckBytes);
  const auto each_way = [&](CopyKind kind, uint64_t bytes, v1::Clock clock) -> absl::Status {
    std::vector<Case> cases;
    for (const v1::Direction direction : {v1::DIRECTION_H2D, v1::DIRECTION_D2H}) {
      kind.direction = direction;
      ASSIGN_OR_RETURN(cases.emplace_back(), copies.Make(kind, bytes));
    }
    const bool headline = bytes == kCheckBytes && !kind.duplex;
    ASSIGN_OR_RETURN(const Measurements measured, headline
                                                      ? context.harness.MeasureLonger(cases, clock)
                                                      : context.harness.Measure(cases, clock));
    context.reporter.Report(measured);
    return absl::OkStatus();
  };
  // Pageable copies go first, to bring the link out of power saving before the headline figures.
  RETURN_IF_ERROR(each_way({.memory = v1::MEMORY_PAGEABLE, .call = v1::CALL_WAITED},
                           kCheckPageableBytes, v1::CLOCK_HOST));
  RETURN_IF_ERROR(each_way({}, kCheckBytes, v1::CLOCK_DEVICE));
  RETURN_IF_ERROR(each_way({.duplex = true}, kCheckBytes, v1::CLOCK_DEVICE));
  RETURN_IF_ERROR(each_way({.call = v1::CALL_WAITED}, kCheckLatencyBytes, v1::CLOCK_HOST));
  // Where the memory may be far from the GPU, the other nodes show whether that matters.
  return context.device.placed_near() ? absl::OkStatus()
                                      : MeasureEachNode(context, copies, kCheckBytes);
}

absl::Status Run(const v1::RunSpec& /*run*/, RunContext& context) {
  RETURN_IF_ERROR(MeasureCopies(context));
  StrategyBench bench(context, OverlapWork());
  ASSIGN_OR_RETURN(const Phases phases, bench.MeasurePhases(StrategyBench::Duplex::kLeaveOut));
  const uint32_t jobs = OverlapWork().jobs;
  ASSIGN_OR_RETURN(
      const Measurements measured,
      bench.Measure({{v1::STRATEGY_PINNED, jobs}, {v1::STRATEGY_LANES, jobs}}, &phases));
  context.reporter.Report(measured);
  return absl::OkStatus();
}

}  // namespace

extern const Experiment kCheckExperiment = {
    v1::EXPERIMENT_CHECK, GpuUse::kAllByDefault,        Resolve, NeedsOf, Run, ExplainCheck,
    ExplainLostGpu,       /*uses_reference_check=*/true};

}  // namespace gpuferry
