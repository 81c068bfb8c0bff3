#include "client/compare/pooling.h"

#include <algorithm>
#include <cmath>

namespace gpuferry {
namespace {

constexpr double kFarDeviations = 4;
// The drift that the case is allowed weighs as much as this many hosts, so that a few which happen
// to agree do not make a small change look sure.
constexpr double kPriorHosts = 4;

}  // namespace

Pooled::Pooled(const std::vector<PairedTime>& times, double deviations) {
  std::vector<Sample> gains;
  std::vector<double> befores;
  for (size_t first = 0, end = 0; first < times.size(); first = end) {
    while (end < times.size() && times[end].node == times[first].node) ++end;
    const auto count = static_cast<double>(end - first);
    Sample& mean = gains.emplace_back();
    befores.push_back(0);
    for (size_t i = first; i < end; ++i) {
      mean.value += times[i].gain() / count;
      mean.deviation += times[i].deviation / count;
      befores.back() += times[i].before / count;
    }
  }
  const Spread spread(gains);
  median = spread.centre;
  drift = spread.drift;
  reach = kFarDeviations * spread.deviation;
  double squares = 0;
  for (size_t i = 0; i < gains.size(); ++i) {
    if (!Explains(gains[i].value)) continue;
    ++hosts;
    before += befores[i];
    gain += gains[i].value;
    squares += gains[i].value * gains[i].value;
  }
  far_hosts = gains.size() - hosts;
  const auto count = static_cast<double>(hosts);
  before /= count;
  gain /= count;
  const double freedom = kPriorHosts + count - 1;
  const double variance =
      (kPriorHosts * drift * drift + std::max(0.0, squares - count * gain * gain)) / freedom;
  margin = StudentFor(deviations, freedom) * std::sqrt(variance / count);
}

bool Pooled::Explains(double host_gain) const { return std::abs(host_gain - median) <= reach; }

}  // namespace gpuferry
