#pragma once

#include <string>
#include <vector>

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry::output {

// The traced strategies of one problem, to be drawn on one time axis.
struct Timelines {
  std::string title;
  std::vector<const v1::Measurement*> strategies;
};

// Where programs' time goes, as a bar each.
struct TimeSplits {
  std::string title = "Where the time goes";
  std::vector<std::pair<std::string, v1::TimeSplit>> rows;
  // Otherwise each bar has the full width.
  bool one_scale = false;
};

// Its strategy, or its fix.
std::string NameOfTimeline(const v1::Measurement& traced);

// When the last phase of the trace ends.
double EndOf(const v1::Measurement& traced);

// "stretched by 54%" or "compressed by 12%" if the trace is over 10% off the measured figure, which
// is when the run has a finding that says so. Otherwise empty.
std::string DistortionOf(const v1::Measurement& traced);

}  // namespace gpuferry::output
