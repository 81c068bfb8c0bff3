#include "client/compare/drift.h"

#include <algorithm>
#include <cmath>

#include "common/base/units.h"

namespace gpuferry {
namespace {

// Cases that only the link limits are steady. The more of the CPU, its caches and the scheduler a
// case involves, the more it moves between runs.
double DriftOf(const v1::Measurement& m) {
  if (m.samples() == 1) return 0.30;
  const bool pinned = m.memory() == v1::MEMORY_PINNED || m.memory() == v1::MEMORY_WRITE_COMBINED ||
                      m.memory() == v1::MEMORY_REGISTERED;
  if (m.has_direction() && (pinned || !m.has_memory())) {
    if (m.bytes() < 16 * kMiB) return m.clock() == v1::CLOCK_HOST ? 0.12 : 0.06;
    return m.duplex() || m.all_at_once() || m.has_peer_gpu() ? 0.12 : 0.018;
  }
  if (m.has_direction() || m.experiment() == v1::EXPERIMENT_FILE || m.has_threads()) return 0.20;
  const bool on_cpu = m.strategy() == v1::STRATEGY_PAGEABLE ||
                      m.strategy() == v1::STRATEGY_STAGED || m.strategy() == v1::STRATEGY_MANAGED;
  return on_cpu || m.phase() == v1::PHASE_SETUP ? 0.20 : 0.08;
}

}  // namespace

double RunToRunDeviation(const v1::Measurement& m) {
  if (!(m.ci_low_seconds() > 0 && m.ci_high_seconds() > 0)) return DriftOf(m);
  // What scatters samples on a shared host lasts longer than a case does, so more samples do not
  // average it out: the scatter of one sample counts, and not that of their median.
  const double of_median = std::log(m.ci_high_seconds() / m.ci_low_seconds()) / (2 * 1.96);
  double scatter = of_median * std::sqrt(std::max(m.samples(), 2U)) / kMedianInefficiency;
  // Samples on two levels give a wide interval, but never deviate by more than half their range.
  if (m.min_seconds() > 0 && m.max_seconds() > 0)
    scatter = std::min(scatter, std::log(m.max_seconds() / m.min_seconds()) / 2);
  return std::hypot(DriftOf(m), scatter);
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
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace gpuferry
