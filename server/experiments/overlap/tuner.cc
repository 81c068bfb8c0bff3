#include "server/experiments/overlap/tuner.h"

#include <algorithm>

#include "lib/model/cases.h"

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

}  // namespace

uint64_t MostTuningCases(const Work& work, const std::vector<v1::Strategy>& strategies) {
  return SearchSpace(work, strategies).size() + kFinalists + 1;
}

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

}  // namespace gpuferry
