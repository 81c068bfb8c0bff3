#include "lib/base/units.h"
#include "lib/model/fixes.h"
#include "server/experiments/advise/findings.h"
#include "server/experiments/core/spec_rules.h"
#include "server/experiments/harness/data_check.h"
#include "server/experiments/pipelines/strategy_bench.h"
#include "server/experiments/steps/step_player.h"

namespace gpuferry {
namespace {

constexpr uint64_t kLoopRepeats = 1000;
// From this size, malloc maps new pages for each array, and returns them when it is freed.
constexpr uint64_t kAlwaysMappedBytes = 32 * kMiB;

Work SyntheticWork(const v1::AdviseSpec& spec) {
  return {.workload = &WorkloadOf(v1::WORKLOAD_SYNTHETIC),
          .count = CeilDiv(spec.input_bytes(), sizeof(float)),
          .output_count = CeilDiv(spec.output_bytes(), sizeof(float)),
          .reads = spec.reads()};
}

// Of the Python frameworks, only Numba can run a kernel on mapped memory. Lanes are for CUDA only.
bool CanUse(v1::Framework framework, v1::Strategy strategy) {
  if (framework == v1::FRAMEWORK_CUDA || strategy == v1::STRATEGY_PAGEABLE) return true;
  if (strategy == v1::STRATEGY_STAGED) return Allows(framework, v1::FIX_STAGE);
  if (strategy == v1::STRATEGY_MAPPED) return framework == v1::FRAMEWORK_NUMBA;
  return strategy != v1::STRATEGY_LANES && Allows(framework, v1::FIX_PIN);
}

// The strategies that run the synthetic kernel. StepsFor has the others.
std::vector<Candidate> CandidatesFor(const v1::AdviseSpec& spec) {
  const Work work = SyntheticWork(spec);
  std::vector<Candidate> candidates;
  if (spec.memory() == v1::MEMORY_PAGEABLE && !spec.fresh_output())
    AddCandidates({{v1::STRATEGY_PAGEABLE, v1::STRATEGY_STAGED}}, work, candidates);
  AddCandidates({{v1::STRATEGY_PINNED, v1::STRATEGY_MAPPED}}, work, candidates);
  for (const uint32_t chunks : {4, 16, 64}) {
    // Below 1 MiB, a chunk's launch overhead exceeds what overlap saves.
    if (spec.splittable() && Problem::Footprint(work) / chunks >= kMiB)
      AddCandidates({{v1::STRATEGY_STREAMS, v1::STRATEGY_LANES}, {chunks}, {4}}, work, candidates);
  }
  std::erase_if(candidates,
                [&](const Candidate& each) { return !CanUse(spec.framework(), each.strategy); });
  return candidates;
}

// The strategies that are played as one step of a loop: those with an output in fresh pages, and
// sending a batch ahead.
std::vector<StepPlan> StepsFor(const v1::AdviseSpec& spec, double kernel_seconds) {
  const Work work = SyntheticWork(spec);
  std::vector<StepPlan> plans;
  const auto add = [&](v1::Strategy strategy, HostMemory memory) {
    const bool ahead = strategy == v1::STRATEGY_AHEAD;
    const Action send = {.kind = v1::OPERATION_KIND_SEND,
                         .bytes = work.InputBytes(),
                         .memory = memory,
                         .ahead = ahead};
    const Action kernel = {.kind = v1::OPERATION_KIND_KERNEL, .gpu_seconds = kernel_seconds};
    const Action receive = {.kind = v1::OPERATION_KIND_RECEIVE,
                            .bytes = work.OutputBytes(),
                            .memory = memory,
                            .fresh = spec.fresh_output() && memory != HostMemory::kPinned};
    StepPlan& plan = plans.emplace_back();
    plan.actions = {send, kernel, receive, {.kind = v1::OPERATION_KIND_WAIT, .stream = 0}};
    // A pageable send blocks the host, so the kernel has to be running by then.
    if (ahead && memory != HostMemory::kPinned) std::swap(plan.actions[0], plan.actions[1]);
    std::erase_if(plan.actions, [](const Action& a) { return a.is_copy() && a.bytes == 0; });
    plan.label = work.Label();
    plan.label.set_strategy(strategy);
    plan.label.set_jobs(1);
    if (receive.fresh && receive.bytes > 0) plan.label.set_allocation(v1::ALLOCATION_EACH_CALL);
  };
  if (spec.fresh_output()) add(v1::STRATEGY_PAGEABLE, HostMemory::kPageable);
  if (spec.fresh_output() && Allows(spec.framework(), v1::FIX_STAGE))
    add(v1::STRATEGY_STAGED, HostMemory::kStaged);
  if (spec.loop() && spec.input_bytes() > 0)
    add(v1::STRATEGY_AHEAD,
        Allows(spec.framework(), v1::FIX_PIN) ? HostMemory::kPinned : HostMemory::kPageable);
  return plans;
}

absl::Status Resolve(v1::RunSpec& run, const SpecContext& /*context*/) {
  v1::AdviseSpec& spec = *run.mutable_advise();
  if (!spec.has_input_bytes()) return BadInput("input_bytes: it is required");
  if (!spec.has_output_bytes()) return BadInput("output_bytes: it is required");
  if (!spec.has_kernel_seconds()) return BadInput("kernel_seconds: it is required");
  if (spec.input_bytes() == 0 && spec.output_bytes() == 0)
    return BadInput("input_bytes: with no bytes in or out there is nothing to move");
  if (!spec.has_reads()) spec.set_reads(1);
  if (!spec.has_splittable()) spec.set_splittable(true);
  if (!spec.has_memory()) spec.set_memory(v1::MEMORY_PAGEABLE);
  if (!spec.has_framework()) spec.set_framework(v1::FRAMEWORK_CUDA);
  if (!spec.has_loop()) spec.set_loop(false);
  if (!spec.has_repeats()) spec.set_repeats(spec.loop() ? kLoopRepeats : 1);
  const bool pageable = spec.memory() == v1::MEMORY_PAGEABLE;
  if (!spec.has_fresh_output()) {
    spec.set_fresh_output(pageable && spec.framework() != v1::FRAMEWORK_CUDA &&
                          spec.output_bytes() >= kAlwaysMappedBytes);
  }
  RETURN_IF_ERROR(CheckChoice("framework", spec.framework()));
  if (spec.fresh_output() && !pageable)
    return BadInput("fresh_output: only pageable memory can be fresh");
  if (spec.framework() == v1::FRAMEWORK_JAX && !pageable)
    return BadInput("memory: JAX takes its data from pageable memory");
  RETURN_IF_ERROR(ResolveKernelTime(spec.kernel_seconds(), run));
  RETURN_IF_ERROR(CheckRange("reads", spec.reads(), 1, 1024));
  RETURN_IF_ERROR(CheckRange("repeats", static_cast<double>(spec.repeats()), 1, 1e15));
  return CheckChoice("memory", spec.memory(), {v1::MEMORY_PAGEABLE, v1::MEMORY_PINNED});
}

ResourceNeeds NeedsOf(const v1::RunSpec& run, uint32_t /*gpus*/) {
  const Work work = SyntheticWork(run.advise());
  const std::vector<Candidate> candidates = CandidatesFor(run.advise());
  const bool pageable = run.advise().memory() == v1::MEMORY_PAGEABLE;
  ResourceNeeds needs = StrategyBench::MemoryNeeds(
      work, {{pageable ? v1::STRATEGY_PAGEABLE : v1::STRATEGY_PINNED, 1}});
  needs.AddCases(candidates.size() + 4, Problem::Footprint(work));
  needs.AddStage(NeedsOfSteps(StepsFor(run.advise(), 0)));
  return needs;
}

// The time to pin the job's existing buffers, and to unpin them.
absl::Status MeasureRegistration(RunContext& context, const Work& work) {
  ASSIGN_OR_RETURN(const Buffer data, MapPages(Problem::Footprint(work), Pages::kSparse));
  const Span checked = data->First(std::min(data->size, context.host.verifiable_bytes()));
  Case subject{.label = work.Label()};
  subject.label.set_phase(v1::PHASE_SETUP);
  subject.run = [&] { return context.gpu.Register(*data, Access::kReadWrite).status(); };
  subject.verify = [&]() -> absl::Status {
    const Pattern pattern = FreshPattern();
    WritePattern(context.gpu, context.host, checked, pattern);
    ASSIGN_OR_RETURN(const Buffer pinned, context.gpu.Register(*data, Access::kReadWrite));
    return CheckPattern(context.gpu, context.host, {.device = pinned->device, .size = checked.size},
                        pattern);
  };
  return context.MeasureAndReport({subject}, v1::CLOCK_HOST);
}

// Returns the kernel's time.
absl::StatusOr<double> MeasureCandidates(const v1::AdviseSpec& spec, RunContext& context) {
  StrategyBench bench(context, SyntheticWork(spec));
  RETURN_IF_ERROR(bench.SetKernelSeconds(spec.kernel_seconds()));
  ASSIGN_OR_RETURN(const Phases phases, bench.MeasurePhases(StrategyBench::Duplex::kLeaveOut));
  RETURN_IF_ERROR(context.Report(bench.Measure(CandidatesFor(spec), nullptr)));
  return phases.compute;
}

absl::Status Run(const v1::RunSpec& run, RunContext& context) {
  const v1::AdviseSpec& spec = run.advise();
  if (spec.memory() == v1::MEMORY_PAGEABLE)
    RETURN_IF_ERROR(MeasureRegistration(context, SyntheticWork(spec)));
  ASSIGN_OR_RETURN(const double kernel_seconds, MeasureCandidates(spec, context));
  const std::vector<StepPlan> steps = StepsFor(spec, kernel_seconds);
  if (steps.empty()) return absl::OkStatus();
  context.gpu.buffer_cache().Clear();
  return MeasureSteps(context, steps, spec.framework());
}

}  // namespace

extern const Experiment kAdviseExperiment = {
    v1::EXPERIMENT_ADVISE, GpuUse::kFirstByDefault, Resolve, NeedsOf, Run,
    ExplainAdvice,         EachGpu<AnswerAdvice>};

}  // namespace gpuferry
