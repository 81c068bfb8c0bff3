#pragma once

#include "server/experiments/pipelines/strategy_bench.h"

namespace gpuferry {

// Tries strategies, chunk counts and widths, the likeliest first, for about `seconds`. The best of
// many noisy trials is biased, so the top few are measured again on fresh samples, beside a plain
// pipeline of streams. Reports all of it.
absl::Status Tune(StrategyBench& bench, RunContext& context,
                  const std::vector<v1::Strategy>& strategies, double seconds);

// The most measurements that Tune reports.
uint64_t MostTuningCases(const Work& work, const std::vector<v1::Strategy>& strategies);

}  // namespace gpuferry
