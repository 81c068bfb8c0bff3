// One case's change over many hosts. All in natural logarithms.
#pragma once

#include <vector>

#include "lib/analysis/compare/spread.h"

namespace gpuferry::compare {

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
