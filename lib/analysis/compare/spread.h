// Where many machines' figures lie, and how sure that is. All in natural logarithms.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gpuferry::compare {

struct Sample {
  double value = 0;
  // Its RunToRunDeviation.
  double deviation = 0;
  uint32_t node = 0;
};

// A median, and a standard deviation from the median absolute deviation.
struct Spread {
  // `samples` is not empty.
  explicit Spread(std::span<const Sample> samples);

  double ErrorOfCentre() const;

  size_t count;
  double centre = 0;
  double observed = 0;
  // The samples' typical drift.
  double drift = 0;
  // The larger of those two, since by chance a small fleet can spread less than one machine drifts.
  double deviation = 0;
};

// How many of these times, shortest first, are the peers that the rest are judged by. That is all
// of them, unless a wide gap parts a large slow cluster, which would carry the median with it, from
// a third or more that are faster. `deviations` is the z-score that counts as significant.
size_t CountPeers(std::span<const Sample> sorted, double deviations);

// What a kind of host gives, from some hosts of that kind.
struct Estimate {
  // Nodes are the unit: each counts once, by the median of its samples, of which there is one or
  // more.
  explicit Estimate(std::vector<Sample> samples);

  size_t nodes = 0;
  double centre = 0;
  double lowest = 0;
  double highest = 0;
  // The centre's standard error. A few hosts that happen to agree do not make it small.
  double error = 0;
};

// Student's t for the tail that `z` cuts from a normal distribution, for 3 or more degrees of
// freedom.
double StudentFor(double z, double degrees_of_freedom);

}  // namespace gpuferry::compare
