#include <algorithm>
#include <cmath>

#include "lib/analysis/compare/statistics.h"
#include "lib/base/units.h"

namespace gpuferry::compare {
namespace {

// Cases that only the link limits are steady. The more of the CPU, its caches and the scheduler a
// case involves, the more it moves between runs.
double DriftOf(const v1::Measurement& m) {
  constexpr double kCpuBoundDrift = 0.20;
  // A single sample varies more than any median.
  if (m.samples() == 1) return 0.30;
  const bool one_call = m.strategy() == v1::STRATEGY_2D || m.strategy() == v1::STRATEGY_GATHER;
  if (m.experiment() == v1::EXPERIMENT_FILE ||
      (m.experiment() == v1::EXPERIMENT_BATCH && !one_call))
    return kCpuBoundDrift;
  const bool pinned = m.memory() == v1::MEMORY_PINNED || m.memory() == v1::MEMORY_WRITE_COMBINED ||
                      m.memory() == v1::MEMORY_REGISTERED;
  if (m.has_direction() && (pinned || !m.has_memory())) {
    if (m.bytes() < 16 * kMiB) return m.clock() == v1::CLOCK_HOST ? 0.12 : 0.06;
    return m.duplex() || m.all_at_once() || m.has_peer_gpu() ? 0.12 : 0.018;
  }
  // On one healthy H100, a job's send of 2 MiB took from 42 to 101 us.
  if (m.phase() == v1::PHASE_SEND && m.bytes() < 16 * kMiB) return 0.30;
  const bool cpu_bound =
      m.has_direction() || m.has_threads() || m.phase() == v1::PHASE_SETUP ||
      m.memory() == v1::MEMORY_PAGEABLE || m.strategy() == v1::STRATEGY_PAGEABLE ||
      m.strategy() == v1::STRATEGY_STAGED || m.strategy() == v1::STRATEGY_MANAGED;
  return cpu_bound ? kCpuBoundDrift : 0.08;
}

}  // namespace

double RunToRunDeviation(const v1::Measurement& m) {
  const double drift = DriftOf(m);
  if (!m.has_scatter() && !(m.ci_low_seconds() > 0 && m.ci_high_seconds() > 0)) return drift;
  // Noise on a shared host lasts longer than a case does, so more samples do not average it out.
  // The standard deviation of one sample is used, not the standard error of the median. A run
  // without it has a fixed-size interval, which gives the same.
  double scatter = m.has_scatter()
                       ? m.scatter()
                       : std::log(m.ci_high_seconds() / m.ci_low_seconds()) / (2 * 1.96) *
                             std::sqrt(std::max(m.samples(), 2U)) / kMedianInefficiency;
  // Bimodal samples give a wide interval, but their standard deviation is at most half their range.
  if (m.min_seconds() > 0 && m.max_seconds() > 0)
    scatter = std::min(scatter, std::log(m.max_seconds() / m.min_seconds()) / 2);
  return std::hypot(drift, scatter);
}

double AlarmThreshold(size_t tests) {
  const double tail = 0.01 / static_cast<double>(std::max<size_t>(tests, 1));
  double low = 0;
  double high = 10;
  while (high - low > 1e-4) {
    const double middle = (low + high) / 2;
    (std::erfc(middle / std::sqrt(2.0)) / 2 > tail ? low : high) = middle;
  }
  return high;
}

double Median(std::vector<double> values) {
  const auto upper = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, upper);
  return values.size() % 2 == 1 ? *upper : (*std::max_element(values.begin(), upper) + *upper) / 2;
}

}  // namespace gpuferry::compare
