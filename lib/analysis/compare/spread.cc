
#include <algorithm>
#include <cmath>
#include <set>

#include "lib/analysis/compare/statistics.h"

namespace gpuferry::compare {
namespace {

// Turns a median absolute deviation into a standard deviation.
constexpr double kDeviationsPerMad = 1.4826;
// Healthy H100 VMs give 41 to 55 GB/s. These are that span, and its standard deviation.
constexpr double kHealthySpan = 0.30;
constexpr double kBetweenHosts = 0.08;
// That deviation weighs as much as this many observed hosts, since the median absolute deviation of
// a few often comes out far too small.
constexpr double kPriorHosts = 14;
// Fewer healthy hosts than this often fall into two clusters by chance.
constexpr size_t kFewestNodesForClusters = 6;

template <typename Value>
double MedianOf(std::span<const Sample> samples, Value value) {
  std::vector<double> values(samples.size());
  std::ranges::transform(samples, values.begin(), value);
  return Median(std::move(values));
}

size_t CountNodes(std::span<const Sample> samples) {
  std::set<uint32_t> nodes;
  for (const Sample& sample : samples) nodes.insert(sample.node);
  return nodes.size();
}

bool AreTwoClusters(std::span<const Sample> all, size_t cut, double deviations) {
  const Spread fast(all.first(cut));
  const Spread slow(all.subspan(cut));
  const double apart = slow.centre - fast.centre;
  const double gap = all[cut].value - all[cut - 1].value;
  if (apart <= deviations * fast.deviation) return false;
  const size_t nodes = CountNodes(all);
  // The slow ones may have different faults, so those beyond any healthy host need not agree.
  if (gap >= kHealthySpan) return true;
  if (gap < apart / 2 || (nodes > 1 && CountNodes(all.first(cut)) == 1)) return false;
  return apart >= kHealthySpan ||
         (apart > deviations * slow.deviation && (nodes == 1 || nodes >= kFewestNodesForClusters));
}

}  // namespace

Spread::Spread(std::span<const Sample> samples)
    : count(samples.size()),
      centre(MedianOf(samples, &Sample::value)),
      observed(
          kDeviationsPerMad *
          MedianOf(samples, [&](const Sample& each) { return std::abs(each.value - centre); })),
      drift(MedianOf(samples, &Sample::deviation)),
      deviation(std::max(observed, drift)) {}

double Spread::ErrorOfCentre() const {
  return deviation * (count > 2 ? kMedianInefficiency : 1) / std::sqrt(count);
}

size_t CountPeers(std::span<const Sample> sorted, double deviations) {
  constexpr size_t kGapsTried = 3;
  // The median itself copes with a slow tenth.
  std::vector<size_t> cuts;
  for (size_t cut = std::max<size_t>(2, (sorted.size() + 2) / 3);
       cut + std::max<size_t>(2, sorted.size() / 10) <= sorted.size(); ++cut)
    cuts.push_back(cut);
  std::ranges::stable_sort(cuts, std::greater(),
                           [&](size_t cut) { return sorted[cut].value - sorted[cut - 1].value; });
  cuts.resize(std::min(cuts.size(), kGapsTried));
  std::ranges::sort(cuts);
  for (size_t i = 0; i < cuts.size(); ++i) {
    // The slow cluster ends at one of the later gaps, or with the samples.
    for (size_t j = i + 1; j <= cuts.size(); ++j) {
      const size_t end = j < cuts.size() ? cuts[j] : sorted.size();
      if (end - cuts[i] >= std::max<size_t>(2, sorted.size() / 10) &&
          AreTwoClusters(sorted.first(end), cuts[i], deviations))
        return cuts[i];
    }
  }
  return sorted.size();
}

Estimate::Estimate(std::vector<Sample> samples) {
  std::ranges::sort(samples, {}, &Sample::node);
  std::vector<Sample> medians;
  for (auto first = samples.begin(); first != samples.end();) {
    const auto last =
        std::ranges::upper_bound(first, samples.end(), first->node, {}, &Sample::node);
    medians.push_back({MedianOf({first, last}, &Sample::value), first->deviation});
    first = last;
  }
  const Spread spread(medians);
  nodes = medians.size();
  centre = spread.centre;
  lowest = std::ranges::min(medians, {}, &Sample::value).value;
  highest = std::ranges::max(medians, {}, &Sample::value).value;
  const double prior = std::hypot(kBetweenHosts, spread.drift);
  const auto freedom = static_cast<double>(nodes - 1);
  const double variance =
      (kPriorHosts * prior * prior + freedom * spread.observed * spread.observed) /
      (kPriorHosts + freedom);
  // The variance of a uniform sample's median. Hosts spread more evenly than a normal distribution
  // does, which makes it less sure.
  const auto n = static_cast<double>(nodes);
  error = std::sqrt(3 * variance / (n + 2) * (nodes % 2 == 0 ? n / (n + 1) : 1));
}

// A closed form, within 4% of the exact quantile at 4 degrees of freedom and 0.5% from 10.
double StudentFor(double z, double degrees_of_freedom) {
  const double less_one = degrees_of_freedom - 1;
  return std::sqrt(degrees_of_freedom *
                   std::expm1(z * z * (less_one - 0.5) / (less_one * less_one)));
}

}  // namespace gpuferry::compare
