#include <algorithm>
#include <cmath>

#include "lib/analysis/compare/statistics.h"

namespace gpuferry::compare {
namespace {

constexpr double kFarDeviations = 4;
// The drift that the case is allowed weighs as much as this many hosts, so that a few which happen
// to agree do not make a small change look sure.
constexpr double kPriorPooledHosts = 4;

// A GPU that broke or was mended, and so is far from its siblings, does not move its host's mean.
std::vector<PairedTime> WithoutFarGpus(std::vector<PairedTime> host) {
  const auto middle = host.begin() + (std::ssize(host) - 1) / 2;
  std::ranges::nth_element(host, middle, {}, &PairedTime::gain);
  std::erase_if(host, [median = middle->gain()](const PairedTime& gpu) {
    return std::abs(gpu.gain() - median) > kFarDeviations * gpu.deviation;
  });
  return host;
}

}  // namespace

Pooled::Pooled(const std::vector<PairedTime>& times, double deviations) {
  std::vector<Sample> gains;
  std::vector<double> befores;
  for (auto first = times.begin(), end = first; first != times.end(); first = end) {
    while (end != times.end() && end->node == first->node) ++end;
    const std::vector<PairedTime> gpus = WithoutFarGpus({first, end});
    const auto count = static_cast<double>(gpus.size());
    Sample& mean = gains.emplace_back();
    befores.push_back(0);
    for (const PairedTime& gpu : gpus) {
      mean.value += gpu.gain() / count;
      mean.deviation += gpu.deviation / count;
      befores.back() += gpu.before / count;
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
  const double freedom = kPriorPooledHosts + count - 1;
  const double variance =
      (kPriorPooledHosts * drift * drift + std::max(0.0, squares - count * gain * gain)) / freedom;
  margin = StudentFor(deviations, freedom) * std::sqrt(variance / count);
  error = std::sqrt(std::max(variance, drift * drift) / count);
}

bool Pooled::Explains(double host_gain) const { return std::abs(host_gain - median) <= reach; }

uint32_t HostsToProve(double gain, double deviation, double deviations) {
  constexpr uint32_t kMostHosts = 10'000;
  uint32_t hosts = 2;
  while (hosts < kMostHosts && StudentFor(deviations, kPriorPooledHosts + hosts - 1) * deviation >=
                                   std::abs(gain) * std::sqrt(hosts))
    ++hosts;
  return hosts;
}

}  // namespace gpuferry::compare
