// A chart as data, for the terminal and for reports alike.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpuferry::output {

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
  // A horizontal line, and a vertical one.
  std::optional<Marker> level;
  std::optional<Marker> boundary;
  // For a second view of the same figures, which a terminal has no room for.
  bool report_only = false;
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

}  // namespace gpuferry::output
