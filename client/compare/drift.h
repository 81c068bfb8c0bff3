// How far two measurements of one case may differ by chance. All in natural logarithms of time.
#pragma once

#include <cstddef>
#include <vector>

#include "gpuferry/v1/measurement.pb.h"

namespace gpuferry {

// The standard deviation of this measurement from run to run on a healthy machine: the drift of its
// kind of case, which its own interval cannot see, together with the scatter of its samples.
double RunToRunDeviation(const v1::Measurement& measurement);

// How much less precise a median is than a mean.
inline constexpr double kMedianInefficiency = 1.2533;

// How many standard deviations a difference must reach, for the chance of any false alarm among
// `tests` of them to be 1%.
double AlarmThreshold(size_t tests);

// `values` is not empty.
double Median(std::vector<double> values);

}  // namespace gpuferry
