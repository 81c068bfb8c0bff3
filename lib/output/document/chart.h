// Charts as data.
#pragma once

#include <map>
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

// Changes in speed, each with its uncertainty. -0.1 is 10% slower.
struct Intervals {
  enum Kind { kNoChange, kSlower, kFaster };
  struct Row {
    std::string name;
    double change = 0;
    double low = 0;
    double high = 0;
    Kind kind = kNoChange;
    std::string tip;
  };

  std::string title;
  std::vector<Row> rows;
};

// Rates along one axis, in a band for each group.
struct DotPlot {
  struct Dot {
    double rate = 0;
    // Its place in the legend.
    size_t series = 0;
    std::string name;
    // Dots with the same label share one.
    std::string label;
  };

  std::string title;
  // Each band's dots are worst first.
  std::map<std::string, std::vector<Dot>> bands;
  std::vector<std::string> legend;
};

// Rates over time, oldest first. Times are at most 0, and no line is empty.
struct Trend {
  struct Sample {
    double time = 0;
    double rate = 0;
    // Only a sample with a tip gets a mark.
    std::string tip;
  };

  std::string title;
  std::string time_name;
  std::vector<std::pair<std::string, std::vector<Sample>>> lines;
};

// Places values along one side of a chart, from 0 to 1.
struct Axis {
  static Axis Across(const Chart& chart);
  static Axis Up(const Chart& chart);

  double Place(double value) const;
  // Round values within the axis, at most about `most` of them.
  std::vector<double> Ticks(size_t most) const;
  // "2 ms", where a figure would be "2.00 ms".
  std::string Label(double tick) const;

  Quantity quantity = Quantity::kCount;
  bool logarithmic = false;
  double low = 0;
  double high = 1;
};

}  // namespace gpuferry::output
