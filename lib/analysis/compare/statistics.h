// How far measurements may differ by chance, on one machine and over many. All in natural
// logarithms.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "gpuferry/v1/measurement.pb.h"

namespace gpuferry::compare {

// The standard deviation of this measurement from run to run on a healthy machine: the drift of its
// kind of case, which its own interval cannot see, together with the scatter of its samples.
double RunToRunDeviation(const v1::Measurement& measurement);

// The median's standard error over the mean's, for normal data: sqrt(pi / 2).
inline constexpr double kMedianInefficiency = 1.2533;

// The z-score for a one-sided false-alarm rate of 1% over `tests` tests, by Bonferroni's
// correction.
double AlarmThreshold(size_t tests);

// `values` is not empty.
double Median(std::vector<double> values);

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

// One GPU's time for one case, on both sides.
struct PairedTime {
  uint32_t node = 0;
  float before = 0;
  float after = 0;
  // The standard deviation of the difference on a healthy machine.
  float deviation = 0;

  double gain() const { return before - after; }
};

// A paired t-test with hosts as the unit, since a host's GPUs drift together.
struct Pooled {
  // `times` is not empty, and has each node's together. `deviations` is the z-score that counts as
  // significant.
  Pooled(const std::vector<PairedTime>& times, double deviations);

  // Whether a host with this gain has changed as the rest have.
  bool Explains(double host_gain) const;

  // Without those that are far from the rest: one broken host must neither pass for a loss that all
  // share, nor hide one.
  size_t hosts = 0;
  size_t far_hosts = 0;
  double before = 0;
  double gain = 0;
  double margin = 0;
  // The gain's standard error, with no less scatter than healthy hosts are allowed.
  double error = 0;
  // The standard deviation that one healthy host is allowed.
  double drift = 0;
  // How far from the median a host may be.
  double median = 0;
  double reach = 0;
};

// How many hosts a pool needs for that gain to be significant, if each scatters by `deviation`.
uint32_t HostsToProve(double gain, double deviation, double deviations);

}  // namespace gpuferry::compare
