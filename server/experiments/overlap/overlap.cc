#include <algorithm>

#include "lib/model/cases.h"
#include "server/experiments/core/spec_rules.h"
#include "server/experiments/overlap/findings.h"
#include "server/experiments/overlap/spec.h"
#include "server/experiments/pipelines/strategy_bench.h"

namespace gpuferry {
namespace {

constexpr size_t kFinalists = 3;
constexpr uint32_t kPlainChunks = 16;

// The list, or else the single value that stands for it.
std::vector<uint32_t> Counts(const google::protobuf::RepeatedField<uint32_t>& list, uint32_t one) {
  return list.empty() ? std::vector{one} : std::vector(list.begin(), list.end());
}

// Each size or shape, with each number of jobs and each time for the kernel.
std::vector<Work> ProblemsOf(const v1::OverlapSpec& spec) {
  const Workload& workload = WorkloadOf(spec.workload());
  std::vector<Work> problems;
  for (const uint32_t jobs : Counts(spec.job_counts(), std::max(spec.jobs(), 1U))) {
    for (const std::string& shape : spec.shapes())
      problems.push_back(Work::Of(workload, spec.dtype(), *ParseShape(shape), jobs));
    uint64_t previous_count = 0;
    for (const uint64_t size : spec.sizes()) {
      Work work = Work::Of(workload, spec.dtype(), size / SizeOf(spec.dtype()), jobs,
                           spec.operations_per_byte());
      work.chunked = !spec.chunks().empty();
      // Two sizes can round to one.
      if (std::exchange(previous_count, work.count) == work.count) continue;
      if (spec.kernel_seconds().empty()) problems.push_back(work);
      for (const double seconds : spec.kernel_seconds())
        problems.emplace_back(work).kernel_seconds = seconds;
    }
  }
  return problems;
}

std::vector<Candidate> CandidatesOf(const v1::OverlapSpec& spec, const Work& work) {
  std::vector<Candidate> candidates;
  // What streams gain from a kind of memory is measured against serial copies from it.
  for (const int memory : spec.memories()) {
    const auto serial = memory == v1::MEMORY_PINNED ? v1::STRATEGY_PINNED : v1::STRATEGY_PAGEABLE;
    AddCandidates({{serial}}, work, candidates);
  }
  AddCandidates({AsEnums<v1::Strategy>(spec.strategies()),
                 {spec.chunks().begin(), spec.chunks().end()},
                 Counts(spec.stream_counts(), spec.streams()),
                 AsEnums<v1::Memory>(spec.memories())},
                work, candidates);
  return candidates;
}

// A search is in pinned memory, unless the spec rules that out.
std::vector<v1::Memory> SearchMemory(const v1::OverlapSpec& spec) {
  if (spec.memories().empty()) return {};
  return {Has(spec.memories(), v1::MEMORY_PINNED) ? v1::MEMORY_PINNED : v1::MEMORY_PAGEABLE};
}

// The likeliest first.
std::vector<Candidate> SearchSpace(const v1::OverlapSpec& spec, const Work& work) {
  std::vector<v1::Strategy> serial;
  std::vector<v1::Strategy> pipelined;
  for (const v1::Strategy name : AsEnums<v1::Strategy>(spec.strategies())) {
    const OverlapStrategy& strategy = OverlapStrategyOf(name);
    if (strategy.memory == MemoryKind::kPinned && strategy.width == Width::kNone)
      serial.push_back(name);
    if (strategy.model == TimingModel::kPipelined) pipelined.push_back(name);
  }
  std::vector<Candidate> space;
  AddCandidates({serial}, work.CanSplit(1) ? work.Split(1) : work, space);
  for (const uint32_t width : {4, 2, 8}) {
    for (const uint32_t chunks : {16, 64, 32, 8, 128, 4, 256})
      AddCandidates({pipelined, {chunks}, {width}, SearchMemory(spec)}, work, space);
  }
  return space;
}

// The best of many noisy trials is biased, so the top few are measured again beside a plain
// pipeline of streams.
absl::Status Tune(const v1::OverlapSpec& spec, StrategyBench& bench, RunContext& context) {
  const double deadline = context.host.Now() + spec.tune_seconds();
  std::vector<std::pair<double, Candidate>> trials;
  for (const Candidate& candidate : SearchSpace(spec, bench.work())) {
    if (!trials.empty() && context.host.Now() >= deadline) break;
    ASSIGN_OR_RETURN(Case subject, bench.CaseFor(candidate));
    subject.label.set_tuning(v1::TUNING_TRIAL);
    ASSIGN_OR_RETURN(const Measurements trial,
                     context.harness.MeasureQuickly({subject}, v1::CLOCK_HOST));
    context.reporter.Report(trial);
    if (IsMeasured(trial[0])) trials.emplace_back(trial[0].median_seconds(), candidate);
  }
  std::ranges::stable_sort(trials, {}, &std::pair<double, Candidate>::first);

  std::vector<Candidate> finalists;
  AddCandidates({{v1::STRATEGY_STREAMS}, {kPlainChunks}, {}, SearchMemory(spec)}, bench.work(),
                finalists);
  for (size_t i = 0; i < std::min(kFinalists, trials.size()); ++i) {
    if (trials[i].second != finalists[0]) finalists.push_back(trials[i].second);
  }
  ASSIGN_OR_RETURN(Measurements confirmed, bench.Measure(finalists, nullptr));
  for (v1::Measurement& measurement : confirmed) measurement.set_tuning(v1::TUNING_CONFIRMED);
  return context.Report(confirmed);
}

ResourceNeeds NeedsOf(const v1::RunSpec& run, uint32_t /*gpus*/) {
  const v1::OverlapSpec& spec = run.overlap();
  ResourceNeeds needs;
  for (const Work& work : ProblemsOf(spec)) {
    const std::vector<Candidate> candidates = CandidatesOf(spec, work);
    ResourceNeeds one = StrategyBench::MemoryNeeds(work, candidates);
    one.AddCases(5, work.InputBytes() / work.jobs);
    uint64_t cases = candidates.size();
    if (spec.has_tune_seconds()) cases += SearchSpace(spec, work).size() + kFinalists + 1;
    one.AddCases(cases, Problem::Footprint(work));
    needs.AddStage(one);
  }
  return needs;
}

absl::Status Run(const v1::RunSpec& run, RunContext& context) {
  const v1::OverlapSpec& spec = run.overlap();
  for (const Work& work : ProblemsOf(spec)) {
    const std::vector<Candidate> candidates = CandidatesOf(spec, work);
    StrategyBench bench(context, work);
    if (work.kernel_seconds) RETURN_IF_ERROR(bench.SetKernelSeconds(*work.kernel_seconds));
    ASSIGN_OR_RETURN(const Phases phases, bench.MeasurePhases(StrategyBench::Duplex::kMeasure));
    ASSIGN_OR_RETURN(Measurements measured, bench.Measure(candidates, &phases));
    RETURN_IF_ERROR(bench.Trace(candidates, measured));
    context.reporter.Report(measured);
    if (spec.has_tune_seconds()) RETURN_IF_ERROR(Tune(spec, bench, context));
  }
  return absl::OkStatus();
}

}  // namespace

extern const Experiment kOverlapExperiment = {
    v1::EXPERIMENT_OVERLAP, GpuUse::kFirstByDefault, ResolveOverlap, NeedsOf, Run,
    ExplainOverlap,         EachGpu<AnswerOverlap>};

}  // namespace gpuferry
