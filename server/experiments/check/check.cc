#include <cstring>

#include "lib/model/answers.h"
#include "lib/model/checks.h"
#include "server/experiments/check/verdict.h"
#include "server/experiments/copies/copy_cases.h"
#include "server/experiments/core/spec_rules.h"
#include "server/experiments/pipelines/strategy_bench.h"

namespace gpuferry {
namespace {

constexpr CopyKind kPageable = {.memory = v1::MEMORY_PAGEABLE, .call = v1::CALL_WAITED};

Work OverlapWork() {
  return Work::Of(WorkloadOf(v1::WORKLOAD_SYNTHETIC), v1::DTYPE_FLOAT32, kMiB / 2, 8, 1);
}

absl::Status Resolve(v1::RunSpec& run, const SpecContext& context) {
  v1::CheckSpec& spec = *run.mutable_check();
  v1::CheckSpec floors = context.floors;
  floors.MergeFrom(spec);
  spec = floors;
  v1::Sampling own;
  own.set_precision(0.01);
  own.set_min_samples(9);
  own.set_case_seconds(0.02);
  v1::Sampling asked = own;
  asked.MergeFrom(run.sampling());
  *run.mutable_sampling() = asked;
  spec.set_standard(asked.SerializeAsString() == own.SerializeAsString());
  if (spec.has_expect_gpus())
    RETURN_IF_ERROR(CheckRange("expect_gpus", spec.expect_gpus(), 1, kMostExpectedGpus));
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

absl::StatusOr<std::vector<Case>> EachWay(CopyCases& copies, CopyKind kind, uint64_t bytes) {
  std::vector<Case> cases;
  for (const v1::Direction direction : {v1::DIRECTION_H2D, v1::DIRECTION_D2H}) {
    kind.direction = direction;
    ASSIGN_OR_RETURN(cases.emplace_back(), copies.Make(kind, bytes));
  }
  return cases;
}

// It uses one thread, so that busy memory slows it and busy CPUs do not. The GPU takes no part, so
// the result is a diagnostic and not a measurement of the run.
absl::Status MeasureHostCopy(RunContext& context, CopyCases& copies) {
  constexpr uint64_t kPiece = 4 * kMiB;
  ASSIGN_OR_RETURN(const Span buffer, copies.HostBuffer(MemoryKind::kPinned));
  Case subject{.verify = absl::OkStatus, .repeats = 1};
  subject.label.set_bytes(kPiece);
  // Each sample takes the next piece, which the last one has not brought into a cache.
  subject.run = [&, offset = uint64_t{0}]() mutable {
    context.host.Parallel(1, kPiece, {.bytes = kPiece}, [&](uint64_t first, uint64_t end) {
      std::memcpy(buffer.host + offset + kPiece + first, buffer.host + offset + first, end - first);
    });
    offset = (offset + 2 * kPiece) % buffer.size;
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const Measurements measured,
                   context.harness.MeasureQuickly({subject}, v1::CLOCK_HOST));
  context.device.mutable_diagnostics()->set_host_copy_bytes_per_second(
      measured[0].bytes_per_second());
  return absl::OkStatus();
}

absl::Status MeasureCopies(RunContext& context, RunContext& briefly) {
  CopyCases copies(context.gpu, context.host, kCheckBytes);
  // Pageable copies go first, to bring the link out of power saving before the headline figures.
  ASSIGN_OR_RETURN(std::vector<Case> cases, EachWay(copies, kPageable, kCheckPageableBytes));
  RETURN_IF_ERROR(briefly.MeasureAndReport(cases, v1::CLOCK_HOST));
  ASSIGN_OR_RETURN(cases, EachWay(copies, {}, kCheckBytes));
  RETURN_IF_ERROR(context.MeasureAndReport(cases, v1::CLOCK_DEVICE));
  RETURN_IF_ERROR(MeasureHostCopy(context, copies));
  ASSIGN_OR_RETURN(cases, EachWay(copies, {.duplex = true}, kCheckBytes));
  RETURN_IF_ERROR(briefly.MeasureAndReport(cases, v1::CLOCK_DEVICE));
  ASSIGN_OR_RETURN(cases, EachWay(copies, {.call = v1::CALL_WAITED}, kCheckLatencyBytes));
  return briefly.MeasureAndReport(cases, v1::CLOCK_HOST);
}

// The verdict's figures again, for longer, and then the experiments that tell causes apart.
absl::Status Remeasure(RunContext& context) {
  CopyCases copies(context.gpu, context.host, kCheckBytes);
  ASSIGN_OR_RETURN(std::vector<Case> cases, EachWay(copies, kPageable, kCheckPageableBytes));
  RETURN_IF_ERROR(context.Report(context.harness.Remeasure(cases, v1::CLOCK_HOST, 0.05)));
  ASSIGN_OR_RETURN(cases, EachWay(copies, {}, kCheckBytes));
  ASSIGN_OR_RETURN(Measurements again, context.harness.Remeasure(cases, v1::CLOCK_DEVICE, 0.25));
  context.reporter.Report(again);
  RETURN_IF_ERROR(MeasureHostCopy(context, copies));

  const v1::Direction slower =
      std::ranges::min(again, {}, &v1::Measurement::bytes_per_second).direction();
  ASSIGN_OR_RETURN(const Case by_kernel,
                   copies.Make({.direction = slower, .engine = v1::ENGINE_KERNEL}, kCheckBytes));
  ASSIGN_OR_RETURN(again, context.harness.Measure({by_kernel}, v1::CLOCK_DEVICE));
  context.device.mutable_diagnostics()->set_kernel_copy_bytes_per_second(
      again[0].bytes_per_second());
  return MeasureEachNode(context, copies, kCheckBytes);
}

absl::Status Run(const v1::RunSpec& run, RunContext& context) {
  // A verdict rests on the pinned one-way figures, and on others only once they are measured again.
  v1::Sampling sampling = run.sampling();
  sampling.set_min_samples((2 * sampling.min_samples() + 2) / 3);
  sampling.set_case_seconds(sampling.case_seconds() / 10);
  Harness harness(context.gpu, context.host, context.reporter, sampling);
  RunContext briefly{context.gpu, context.host, harness, context.reporter, context.device};
  RETURN_IF_ERROR(MeasureCopies(context, briefly));
  StrategyBench bench(briefly, OverlapWork());
  ASSIGN_OR_RETURN(const Phases phases, bench.MeasurePhases(StrategyBench::Duplex::kLeaveOut));
  const uint32_t jobs = OverlapWork().jobs;
  return context.Report(
      bench.Measure({{v1::STRATEGY_PINNED, jobs}, {v1::STRATEGY_LANES, jobs}}, &phases));
}

constexpr Judging kJudging = {TakeCensus, IsSuspect, Remeasure, ExplainGpuFault};

}  // namespace

extern const Experiment kCheckExperiment = {
    v1::EXPERIMENT_CHECK, GpuUse::kAllByDefault, Resolve,  NeedsOf, Run,
    ExplainCheck,         AnswerCheck,           &kJudging};

}  // namespace gpuferry
