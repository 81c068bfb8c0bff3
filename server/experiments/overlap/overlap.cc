#include "common/base/units.h"
#include "server/experiments/core/spec_rules.h"
#include "server/experiments/overlap/findings.h"
#include "server/experiments/overlap/tuner.h"

namespace gpuferry {
namespace {

Work WorkAt(const v1::OverlapSpec& spec, uint64_t size) {
  return Work::Of(WorkloadOf(spec.workload()), spec.dtype(), size / SizeOf(spec.dtype()),
                  spec.jobs(), spec.operations_per_byte());
}

absl::Status Resolve(v1::RunSpec& run, const SpecContext& /*context*/) {
  v1::OverlapSpec& spec = *run.mutable_overlap();
  if (!spec.has_workload())
    spec.set_workload(spec.has_operations_per_byte() ? v1::WORKLOAD_SYNTHETIC
                                                     : v1::WORKLOAD_MATMUL);
  if (!spec.has_dtype()) spec.set_dtype(v1::DTYPE_FLOAT32);
  if (!spec.has_jobs()) spec.set_jobs(10);
  RETURN_IF_ERROR(CheckChoice("workload", spec.workload()));
  RETURN_IF_ERROR(CheckChoice("dtype", spec.dtype()));
  RETURN_IF_ERROR(WithContext("dtype", CheckSupports(WorkloadOf(spec.workload()), spec.dtype())));
  RETURN_IF_ERROR(ResolveNumbers("sizes", *spec.mutable_sizes(), {kMiB}, SizeOf(spec.dtype())));
  RETURN_IF_ERROR(CheckRange("jobs", spec.jobs(), 1, kMostJobs));
  std::vector<int> all;
  for (const OverlapStrategy& strategy : OverlapStrategies()) all.push_back(strategy.name);
  RETURN_IF_ERROR(ResolveChoices("strategies", *v1::Strategy_descriptor(),
                                 *spec.mutable_strategies(), all, all));
  if (spec.has_streams()) RETURN_IF_ERROR(CheckRange("streams", spec.streams(), 1, kMostJobs));
  if (spec.has_tune_seconds())
    RETURN_IF_ERROR(CheckRange("tune_seconds", spec.tune_seconds(), 0.001, 3600));
  return ResolveOperations(spec, spec.workload() == v1::WORKLOAD_SYNTHETIC);
}

ResourceNeeds NeedsOf(const v1::RunSpec& run, uint32_t /*gpus*/) {
  const v1::OverlapSpec& spec = run.overlap();
  const std::vector strategies = AsEnums<v1::Strategy>(spec.strategies());
  ResourceNeeds needs = StrategyBench::MemoryNeeds(WorkAt(spec, Largest(spec.sizes())), strategies);
  for (const uint64_t size : spec.sizes()) {
    const Work work = WorkAt(spec, size);
    needs.AddCases(5, work.InputBytes() / work.jobs);
    needs.AddCases(
        strategies.size() + (spec.has_tune_seconds() ? MostTuningCases(work, strategies) : 0),
        Problem::Footprint(work));
  }
  return needs;
}

absl::Status Run(const v1::RunSpec& run, RunContext& context) {
  const v1::OverlapSpec& spec = run.overlap();
  const std::vector strategies = AsEnums<v1::Strategy>(spec.strategies());
  std::vector<Candidate> candidates;
  candidates.reserve(strategies.size());
  for (const v1::Strategy strategy : strategies)
    candidates.push_back({strategy, spec.jobs(), spec.streams()});

  uint64_t previous_count = 0;
  for (const uint64_t size : spec.sizes()) {
    const Work work = WorkAt(spec, size);
    if (std::exchange(previous_count, work.count) == work.count)
      continue;  // Both round to one size.
    StrategyBench bench(context, work);
    ASSIGN_OR_RETURN(const Phases phases, bench.MeasurePhases(StrategyBench::Duplex::kMeasure));
    ASSIGN_OR_RETURN(Measurements measured, bench.Measure(candidates, &phases));
    RETURN_IF_ERROR(bench.Trace(candidates, measured));
    context.reporter.Report(measured);
    if (spec.has_tune_seconds())
      RETURN_IF_ERROR(Tune(bench, context, strategies, spec.tune_seconds()));
  }
  return absl::OkStatus();
}

}  // namespace

extern const Experiment kOverlapExperiment = {
    v1::EXPERIMENT_OVERLAP, GpuUse::kFirstByDefault, Resolve, NeedsOf, Run, ExplainOverlap,
    AnswerOverlap};

}  // namespace gpuferry
