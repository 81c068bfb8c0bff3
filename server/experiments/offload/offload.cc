#include <set>

#include "lib/base/units.h"
#include "server/experiments/core/experiment.h"
#include "server/experiments/core/spec_rules.h"
#include "server/experiments/offload/calls.h"
#include "server/experiments/offload/findings.h"

namespace gpuferry {
namespace {

// Each workload, type and size, with the most iterations.
std::vector<Work> ProblemsOf(const v1::OffloadSpec& spec) {
  std::vector<Work> problems;
  for (const v1::Workload workload : AsEnums<v1::Workload>(spec.workloads())) {
    for (const v1::Dtype dtype : AsEnums<v1::Dtype>(spec.dtypes())) {
      for (const std::string& shape : spec.shapes())
        problems.push_back(Work::Of(WorkloadOf(workload), dtype, *ParseShape(shape), 1));
      uint64_t previous_count = 0;
      for (const uint64_t amount : spec.sizes().empty() ? spec.elements() : spec.sizes()) {
        const Work work = Work::Of(WorkloadOf(workload), dtype,
                                   spec.sizes().empty() ? amount : amount / SizeOf(dtype), 1,
                                   spec.operations_per_byte());
        if (std::exchange(previous_count, work.count) != work.count) problems.push_back(work);
      }
    }
  }
  for (Work& work : problems) work.iterations = Largest(spec.iterations());
  return problems;
}

// Each strategy with each allocation that it takes.
std::vector<std::pair<v1::Strategy, v1::Allocation>> CallsOf(const v1::OffloadSpec& spec) {
  std::vector<std::pair<v1::Strategy, v1::Allocation>> calls;
  for (const v1::Allocation allocation : AsEnums<v1::Allocation>(spec.allocations())) {
    for (const v1::Strategy strategy : AsEnums<v1::Strategy>(spec.strategies())) {
      if (!IsFresh(allocation) ||
          OffloadStrategyOf(strategy).caller_memory == MemoryKind::kPageable)
        calls.emplace_back(strategy, allocation);
    }
  }
  return calls;
}

absl::Status ResolveSizes(v1::OffloadSpec& spec, uint64_t element_bytes) {
  if (!spec.shapes().empty()) {
    if (!spec.sizes().empty() || !spec.elements().empty())
      return BadInput("shapes: give only one of shapes, sizes and elements");
    for (const v1::Workload workload : AsEnums<v1::Workload>(spec.workloads()))
      RETURN_IF_ERROR(CheckTakesShapes(WorkloadOf(workload)));
    return ResolveShapes(*spec.mutable_shapes());
  }
  if (spec.sizes().empty()) {
    const uint64_t most = Has(spec.workloads(), v1::WORKLOAD_MATMUL) ? kMiB : 16 * kMiB;
    return ResolveNumbers("elements", *spec.mutable_elements(), StepsOfFour(kKiB, most));
  }
  if (!spec.elements().empty()) return BadInput("sizes: give sizes or elements, not both");
  return ResolveNumbers("sizes", *spec.mutable_sizes(), {}, element_bytes);
}

absl::Status Resolve(v1::RunSpec& run, const SpecContext& /*context*/) {
  v1::OffloadSpec& spec = *run.mutable_offload();
  const v1::Workload plain = spec.shapes().empty() ? v1::WORKLOAD_ADD : v1::WORKLOAD_MATMUL;
  RETURN_IF_ERROR(ResolveChoices(
      spec, "workloads", {spec.has_operations_per_byte() ? v1::WORKLOAD_SYNTHETIC : plain}));
  RETURN_IF_ERROR(ResolveChoices(spec, "dtypes", {v1::DTYPE_FLOAT32}));
  uint64_t widest = 0;
  for (const v1::Dtype dtype : AsEnums<v1::Dtype>(spec.dtypes())) {
    widest = std::max(widest, SizeOf(dtype));
    for (const v1::Workload workload : AsEnums<v1::Workload>(spec.workloads()))
      RETURN_IF_ERROR(WithContext("dtypes", CheckSupports(WorkloadOf(workload), dtype)));
  }
  RETURN_IF_ERROR(ResolveSizes(spec, widest));
  RETURN_IF_ERROR(ResolveNumbers("iterations", *spec.mutable_iterations(), {1}));
  RETURN_IF_ERROR(CheckRange("iterations", Largest(spec.iterations()), 1, 1e6));
  std::vector<int> all;
  for (const OffloadStrategy& strategy : OffloadStrategies()) all.push_back(strategy.name);
  std::vector<int> usual = all;
  std::erase(usual, v1::STRATEGY_COPY_EACH_STEP);
  RETURN_IF_ERROR(ResolveChoices(spec, "strategies", usual, all));
  RETURN_IF_ERROR(ResolveChoices(spec, "allocations", {v1::ALLOCATION_ONCE}));
  if (CallsOf(spec).empty())
    return BadInput("allocations: fresh output takes cpu-single, cpu-all, pageable or staged");
  return ResolveOperations(spec, Has(spec.workloads(), v1::WORKLOAD_SYNTHETIC));
}

ResourceNeeds NeedsOf(const v1::RunSpec& run, uint32_t /*gpus*/) {
  const v1::OffloadSpec& spec = run.offload();
  ResourceNeeds needs;
  for (const Work& work : ProblemsOf(spec)) {
    ResourceNeeds one;
    std::set kinds = {MemoryKind::kDevice};
    for (const v1::Strategy name : AsEnums<v1::Strategy>(spec.strategies())) {
      kinds.insert(OffloadStrategyOf(name).caller_memory);
      if (Has(spec.allocations(), v1::ALLOCATION_EACH_CALL))
        one.AddMemory(OffloadStrategyOf(name).compute_memory, work.OutputBytes());
    }
    for (const MemoryKind kind : kinds) one.AddMemory(kind, Problem::Footprint(work));
    one.AddMemory(MemoryKind::kPageable, work.OutputBytes());
    for (const auto& [strategy, allocation] : CallsOf(spec)) {
      if (IsFresh(allocation)) one.AddMemory(MemoryKind::kPageable, work.OutputBytes());
      one.AddCases(spec.iterations_size(), work.Label().bytes());
    }
    needs.AddStage(one);
  }
  return needs;
}

absl::Status Run(const v1::RunSpec& run, RunContext& context) {
  const v1::OffloadSpec& spec = run.offload();
  for (Work work : ProblemsOf(spec)) {
    Problem problem(context.gpu, context.host, work);
    for (const uint32_t iterations : spec.iterations()) {
      work.iterations = iterations;
      std::vector<Case> cases;
      for (const auto& [strategy, allocation] : CallsOf(spec)) {
        ASSIGN_OR_RETURN(cases.emplace_back(),
                         OffloadCase(problem, work, OffloadStrategyOf(strategy), allocation));
      }
      RETURN_IF_ERROR(context.MeasureAndReport(cases, v1::CLOCK_HOST));
    }
  }
  return absl::OkStatus();
}

}  // namespace

extern const Experiment kOffloadExperiment = {
    v1::EXPERIMENT_OFFLOAD, GpuUse::kFirstByDefault, Resolve, NeedsOf, Run,
    ExplainOffload,         EachGpu<AnswerOffload>};

}  // namespace gpuferry
