#include "client/compare/drift.h"

#include <algorithm>
#include <cmath>

#include "client/experiments/view.h"

namespace gpuferry {

double RunToRunDeviation(const v1::Measurement& m) {
  // A single sample varies more than any median.
  const double drift = m.samples() == 1 ? 0.30 : ViewOf(m.experiment()).drift(m);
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

}  // namespace gpuferry
