// How far two measurements of one case may differ by chance. All in natural logarithms of time.
#pragma once

#include <cstddef>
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

}  // namespace gpuferry::compare
