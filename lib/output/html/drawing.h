#pragma once

#include <fmt/format.h>

#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "lib/output/document/chart.h"
#include "lib/output/html/html.h"

namespace gpuferry::output {

inline constexpr double kWide = 1120;

// A drawing, with the plot area from (left, top) to (right, bottom). No label can overprint
// another, since each is given a box of its own and is held to its width. None is cut off, since
// the drawing grows to hold them all.
class Drawing {
 public:
  Drawing(double width, double left_margin, double plot_height);

  double X(const Axis& axis, double value) const {
    return std::lerp(left, right, axis.Place(value));
  }
  double Y(const Axis& axis, double value) const {
    return std::lerp(bottom, top, axis.Place(value));
  }

  // For shapes. Labels go through Text.
  void Add(const std::string& svg) { body_ += svg + "\n"; }

  static std::string Line(double x1, double y1, double x2, double y2, std::string_view style = "");
  static std::string Symbol(size_t series, double x, double y);
  void Mark(size_t series, const std::string& tip, const std::string& shapes);
  void Curve(size_t series, const std::string& name,
             const std::vector<std::pair<double, double>>& places);

  // `anchor` is "start", "middle" or "end". If its place is taken, the label moves a few lines up
  // or down, with a leader to its place. If those are taken too, it is left out.
  void Text(double x, double y, std::string_view anchor, const std::string& text,
            std::string_view style = "");

  void AxisAcross(const Axis& axis, const std::function<std::string(double)>& label);
  void AxisAcross(const Axis& axis);
  void AxisUp(const Axis& axis);
  // Under the ticks of the horizontal axis. It comes before the legend.
  void AxisTitle(const std::string& title);
  void Legend(const std::vector<std::string>& names);

  std::string Svg() const;

  const double top = 16;
  const double left;
  const double right;
  const double bottom;

 private:
  struct Box {
    double left;
    double right;
    double top;
    double bottom;
  };

  // Writes the label just there, unless it would touch another.
  bool TryText(double x, double y, std::string_view anchor, const std::string& text,
               std::string_view style);

  Box bounds_;
  // By the height of their middles.
  std::multimap<double, Box> taken_;
  // How far below the plot the next line goes.
  double foot_ = 36;
  std::string body_;
  std::string labels_;
};

}  // namespace gpuferry::output
