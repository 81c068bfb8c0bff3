#include "server/experiments/harness/statistics.h"

#include <algorithm>
#include <cmath>

namespace gpuferry {
namespace {

// Binomial order-statistic interval for the median: the rank of its two ends, counted from each end
// of the sorted samples. 0 if there are too few.
size_t IntervalRank(size_t n) {
  double log_term = -static_cast<double>(n) * std::log(2.0);
  double tail = 0;
  size_t k = 0;
  for (; (tail += std::exp(log_term)) <= 0.025; ++k) {
    log_term += std::log(static_cast<double>(n - k) / static_cast<double>(k + 1));
  }
  return k;
}

}  // namespace

bool Summary::IsWithin(double precision) const {
  return interval && (interval->high - interval->low) / 2 <= precision * median;
}

Summary Summarize(std::vector<double> samples) {
  std::ranges::sort(samples);
  const size_t n = samples.size();
  Summary summary{.median = (samples[(n - 1) / 2] + samples[n / 2]) / 2,
                  .min = samples.front(),
                  .max = samples.back()};
  if (const size_t rank = IntervalRank(n); rank > 0)
    summary.interval = {samples[rank - 1], samples[n - rank]};
  return summary;
}

}  // namespace gpuferry
