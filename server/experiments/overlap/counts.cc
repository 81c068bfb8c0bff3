#include "server/experiments/overlap/counts.h"

#include <algorithm>

#include "server/experiments/core/curves.h"
#include "server/experiments/pipelines/strategies.h"
#include "server/experiments/pipelines/strategy_advice.h"

namespace gpuferry {
namespace {

bool IsPipeline(const v1::Measurement& m) { return m.has_streams() && !m.has_tuning(); }

}  // namespace

std::vector<Results> EachSize(const Results& results) {
  uint32_t most = 0;
  for (const v1::Measurement* m : results) most = std::max(most, m->has_tuning() ? 0 : m->jobs());
  return results.Where([&](const v1::Measurement& m) { return m.has_tuning() || m.jobs() == most; })
      .GroupedBy({"elements", "shape"});
}

void ExplainCounts(const Results& results, Findings& findings) {
  const Results first = EachSize(results).front().Where(IsPipeline);
  if (first.empty()) return;
  // Plain streams are what a list of streams asks about, unless another strategy clearly wins.
  const v1::Measurement* plain =
      first.Where([](const v1::Measurement& m) { return m.strategy() == v1::STRATEGY_STREAMS; })
          .Fastest();
  const v1::Measurement& best =
      plain != nullptr && !IsClearlyFaster(*first.Fastest(), *plain) ? *plain : *first.Fastest();
  const bool ring = OverlapStrategyOf(best.strategy()).width == Width::kRing;
  const std::string strategy = NameOf(best.strategy());
  const auto same_strategy = [&](const v1::Measurement& m) {
    return IsPipeline(m) && m.strategy() == best.strategy();
  };
  ExplainCurve(first.Where(same_strategy), ring ? Count::kBuffers : Count::kStreams,
               fmt::format("{} under {}", JobsOf(best), strategy), findings);

  const Results same_size = results.Where([&](const v1::Measurement& m) {
    return same_strategy(m) && m.elements() / m.jobs() == best.elements() / best.jobs() &&
           m.shape() == best.shape();
  });
  std::vector<v1::Measurement> fastest;
  for (const Results& jobs : same_size.GroupedBy({"jobs"})) fastest.push_back(*jobs.Fastest());
  ExplainCurve(Results(fastest), Count::kJobs,
               fmt::format("{} of {} under {}", NameOf(best.workload()), JobSizeOf(best), strategy),
               findings);
}

}  // namespace gpuferry
