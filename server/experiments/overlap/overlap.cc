#include <algorithm>

#include "lib/base/units.h"
#include "lib/model/cases.h"
#include "server/experiments/core/spec_rules.h"
#include "server/experiments/overlap/findings.h"
#include "server/experiments/pipelines/strategy_bench.h"

namespace gpuferry {
namespace {

constexpr size_t kFinalists = 3;
constexpr uint32_t kPlainChunks = 16;

uint32_t ChunksOrOwn(const Work& work, uint32_t chunks) {
  return work.CanSplit(chunks) ? chunks : work.jobs;
}

std::vector<Candidate> SearchSpace(const Work& work, const std::vector<v1::Strategy>& strategies) {
  std::vector<Candidate> space;
  const auto add = [&](v1::Strategy strategy, uint32_t chunks, uint32_t width) {
    const Candidate candidate{strategy, ChunksOrOwn(work, chunks),
                              std::min(width, ChunksOrOwn(work, chunks))};
    if (std::ranges::count(space, candidate) == 0) space.push_back(candidate);
  };
  for (const v1::Strategy strategy : strategies) {
    if (OverlapStrategyOf(strategy).memory == MemoryKind::kPinned &&
        OverlapStrategyOf(strategy).width == Width::kNone)
      add(strategy, 1, 0);
  }
  for (const uint32_t width : {4, 2, 8}) {
    for (const uint32_t chunks : {16, 64, 32, 8, 128, 4, 256}) {
      for (const v1::Strategy strategy : strategies) {
        if (OverlapStrategyOf(strategy).model == TimingModel::kPipelined)
          add(strategy, chunks, width);
      }
    }
  }
  return space;
}

// Tries strategies, chunk counts and widths, the likeliest first, for about `seconds`. The best of
// many noisy trials is biased, so the top few are measured again beside a plain pipeline of
// streams.
absl::Status Tune(StrategyBench& bench, RunContext& context,
                  const std::vector<v1::Strategy>& strategies, double seconds) {
  const double deadline = context.host.Now() + seconds;
  std::vector<std::pair<double, Candidate>> trials;
  for (const Candidate& candidate : SearchSpace(bench.work(), strategies)) {
    if (!trials.empty() && context.host.Now() >= deadline) break;
    ASSIGN_OR_RETURN(Case subject, bench.CaseFor(candidate));
    subject.label.set_tuning(v1::TUNING_TRIAL);
    ASSIGN_OR_RETURN(const Measurements trial,
                     context.harness.MeasureQuickly({subject}, v1::CLOCK_HOST));
    context.reporter.Report(trial);
    if (IsMeasured(trial[0])) trials.emplace_back(trial[0].median_seconds(), candidate);
  }
  std::ranges::stable_sort(trials, {}, &std::pair<double, Candidate>::first);

  const uint32_t plain_chunks = ChunksOrOwn(bench.work(), kPlainChunks);
  std::vector<Candidate> finalists = {{v1::STRATEGY_STREAMS, plain_chunks, plain_chunks}};
  for (size_t i = 0; i < std::min(kFinalists, trials.size()); ++i) {
    if (trials[i].second != finalists[0]) finalists.push_back(trials[i].second);
  }
  ASSIGN_OR_RETURN(Measurements confirmed, bench.Measure(finalists, nullptr));
  for (v1::Measurement& measurement : confirmed) measurement.set_tuning(v1::TUNING_CONFIRMED);
  return context.Report(confirmed);
}

// The list, or else the single value that stands for it.
std::vector<uint32_t> Counts(const google::protobuf::RepeatedField<uint32_t>& list, uint32_t one) {
  return list.empty() ? std::vector{one} : std::vector(list.begin(), list.end());
}

// Each size or shape with each number of jobs.
std::vector<Work> ProblemsOf(const v1::OverlapSpec& spec) {
  const Workload& workload = WorkloadOf(spec.workload());
  std::vector<Work> problems;
  for (const uint32_t jobs : Counts(spec.job_counts(), spec.jobs())) {
    for (const std::string& shape : spec.shapes())
      problems.push_back(Work::Of(workload, spec.dtype(), *ParseShape(shape), jobs));
    uint64_t previous_count = 0;
    for (const uint64_t size : spec.sizes()) {
      const Work work = Work::Of(workload, spec.dtype(), size / SizeOf(spec.dtype()), jobs,
                                 spec.operations_per_byte());
      // Two sizes can round to one.
      if (std::exchange(previous_count, work.count) != work.count) problems.push_back(work);
    }
  }
  return problems;
}

// A strategy is measured once for each number of streams that makes a difference to it.
std::vector<Candidate> CandidatesOf(const v1::OverlapSpec& spec, uint32_t jobs) {
  std::vector<Candidate> candidates;
  for (const v1::Strategy strategy : AsEnums<v1::Strategy>(spec.strategies())) {
    for (const uint32_t streams : Counts(spec.stream_counts(), spec.streams())) {
      candidates.push_back({strategy, jobs, streams});
      if (streams >= jobs || OverlapStrategyOf(strategy).width == Width::kNone) break;
    }
  }
  return candidates;
}

absl::Status ResolveSizes(v1::OverlapSpec& spec) {
  if (spec.shapes().empty())
    return ResolveNumbers("sizes", *spec.mutable_sizes(), {kMiB}, SizeOf(spec.dtype()));
  if (!spec.sizes().empty()) return BadInput("shapes: give shapes or sizes, not both");
  RETURN_IF_ERROR(CheckTakesShapes(WorkloadOf(spec.workload())));
  return ResolveShapes(*spec.mutable_shapes());
}

absl::Status ResolveJobsAndStreams(v1::OverlapSpec& spec) {
  if (spec.has_jobs() && !spec.job_counts().empty())
    return BadInput("job_counts: give it or jobs, not both");
  if (spec.has_streams() && !spec.stream_counts().empty())
    return BadInput("stream_counts: give it or streams, not both");
  if (!spec.has_jobs() && spec.job_counts().empty()) spec.set_jobs(10);
  if (spec.has_jobs()) RETURN_IF_ERROR(CheckRange("jobs", spec.jobs(), 1, kMostJobs));
  if (spec.has_streams()) RETURN_IF_ERROR(CheckRange("streams", spec.streams(), 1, kMostJobs));
  RETURN_IF_ERROR(ResolveCounts("job_counts", *spec.mutable_job_counts(), kMostJobs));
  if (spec.job_counts_size() > 1 && spec.has_tune_seconds())
    return BadInput("job_counts: tuning chooses the number of jobs itself, so give one number");
  return ResolveCounts("stream_counts", *spec.mutable_stream_counts(), kMostJobs);
}

absl::Status Resolve(v1::RunSpec& run, const SpecContext& /*context*/) {
  v1::OverlapSpec& spec = *run.mutable_overlap();
  if (!spec.has_workload())
    spec.set_workload(spec.has_operations_per_byte() ? v1::WORKLOAD_SYNTHETIC
                                                     : v1::WORKLOAD_MATMUL);
  if (!spec.has_dtype()) spec.set_dtype(v1::DTYPE_FLOAT32);
  RETURN_IF_ERROR(CheckChoice("workload", spec.workload()));
  RETURN_IF_ERROR(CheckChoice("dtype", spec.dtype()));
  RETURN_IF_ERROR(WithContext("dtype", CheckSupports(WorkloadOf(spec.workload()), spec.dtype())));
  RETURN_IF_ERROR(ResolveSizes(spec));
  RETURN_IF_ERROR(ResolveJobsAndStreams(spec));
  std::vector<int> all;
  for (const OverlapStrategy& strategy : OverlapStrategies()) all.push_back(strategy.name);
  RETURN_IF_ERROR(ResolveChoices(spec, "strategies", all, all));
  if (spec.has_tune_seconds())
    RETURN_IF_ERROR(CheckRange("tune_seconds", spec.tune_seconds(), 0.001, 3600));
  return ResolveOperations(spec, spec.workload() == v1::WORKLOAD_SYNTHETIC);
}

ResourceNeeds NeedsOf(const v1::RunSpec& run, uint32_t /*gpus*/) {
  const v1::OverlapSpec& spec = run.overlap();
  const std::vector strategies = AsEnums<v1::Strategy>(spec.strategies());
  ResourceNeeds needs;
  for (const Work& work : ProblemsOf(spec)) {
    ResourceNeeds one = StrategyBench::MemoryNeeds(work, strategies);
    one.AddCases(5, work.InputBytes() / work.jobs);
    uint64_t cases = CandidatesOf(spec, work.jobs).size();
    if (spec.has_tune_seconds()) cases += SearchSpace(work, strategies).size() + kFinalists + 1;
    one.AddCases(cases, Problem::Footprint(work));
    needs.AddStage(one);
  }
  return needs;
}

absl::Status Run(const v1::RunSpec& run, RunContext& context) {
  const v1::OverlapSpec& spec = run.overlap();
  const std::vector strategies = AsEnums<v1::Strategy>(spec.strategies());
  for (const Work& work : ProblemsOf(spec)) {
    const std::vector<Candidate> candidates = CandidatesOf(spec, work.jobs);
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
    v1::EXPERIMENT_OVERLAP, GpuUse::kFirstByDefault, Resolve, NeedsOf, Run,
    ExplainOverlap,         EachGpu<AnswerOverlap>};

}  // namespace gpuferry
