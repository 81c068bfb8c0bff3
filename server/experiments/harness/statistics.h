#pragma once

#include <optional>
#include <vector>

namespace gpuferry {

struct Interval {
  double low = 0;
  double high = 0;
};

struct Summary {
  double median = 0;
  double min = 0;
  double max = 0;
  // A distribution-free 95% confidence interval for the median, from two order statistics. It needs
  // six samples.
  std::optional<Interval> interval;

  // Whether half the interval's width is at most `precision` of the median.
  bool IsWithin(double precision) const;
};

// `samples` is not empty.
Summary Summarize(std::vector<double> samples);

}  // namespace gpuferry
