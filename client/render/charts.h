// What there is to draw of a run, for the terminal and for reports alike.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

enum class Quantity { kBytes, kCount, kSeconds, kRate };

std::string FormatQuantity(Quantity quantity, double value);

struct Point {
  double x = 0;
  double y = 0;
  // Its interval; both are `y` if it has none.
  double low = 0;
  double high = 0;
};

struct Series {
  std::string name;
  std::vector<Point> points;
};

struct Marker {
  std::string name;
  double value = 0;
};

// Curves over a logarithmic x axis. Times are on a logarithmic y axis, and rates start from zero.
struct Chart {
  std::string title;
  std::string x_name;
  Quantity x = Quantity::kBytes;
  Quantity y = Quantity::kRate;
  std::vector<Series> series;
  std::optional<Marker> level;
  std::optional<Marker> boundary;
};

// Places values along one side of a chart, from 0 to 1.
struct Axis {
  static Axis Across(const Chart& chart);
  static Axis Up(const Chart& chart);

  double Place(double value) const;
  // Round values within the axis, at most about `most` of them.
  std::vector<double> Ticks(size_t most) const;

  Quantity quantity = Quantity::kCount;
  bool logarithmic = false;
  double low = 0;
  double high = 1;
};

std::vector<Chart> ChartsOf(const v1::Run& run);

// The traced strategies of one problem, to be drawn on one time axis.
struct Timelines {
  std::string title;
  std::vector<const v1::Measurement*> strategies;
};

std::vector<Timelines> TimelinesOf(const v1::Run& run);

// When the last phase of the trace ends.
double EndOf(const v1::Measurement& traced);

}  // namespace gpuferry
