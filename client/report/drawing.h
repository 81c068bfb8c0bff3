#pragma once

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "client/display/chart.h"
#include "client/report/html.h"

namespace gpuferry {

inline constexpr double kWide = 1120;

// A drawing, with the plot area from (left, top) to (right, bottom).
class Drawing {
 public:
  Drawing(double width, double left_margin, double plot_height)
      : left(left_margin), right(width - 24), bottom(top + plot_height), width_(width) {}

  double X(const Axis& axis, double value) const {
    return std::lerp(left, right, axis.Place(value));
  }
  double Y(const Axis& axis, double value) const {
    return std::lerp(bottom, top, axis.Place(value));
  }

  void Add(const std::string& svg) { body_ += svg + "\n"; }

  static std::string Line(double x1, double y1, double x2, double y2, std::string_view style = "") {
    return fmt::format(R"(<line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}" class="{}"/>)", x1,
                       y1, x2, y2, style);
  }

  void Text(double x, double y, std::string_view anchor, const std::string& text,
            std::string_view style = "") {
    Add(fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" class="{}">{}</text>)", x,
                    y + 4, anchor, style, Escape(text)));
  }

  static std::string Symbol(size_t series, double x, double y) {
    constexpr std::array<std::string_view, 4> kShapes = {
        "m-3.2 0a3.2 3.2 0 1 0 6.4 0a3.2 3.2 0 1 0 -6.4 0", "m-3 -3h6v6h-6z", "m0 -4.2l4 7h-8z",
        "m0 -4.2l4.2 4.2l-4.2 4.2l-4.2 -4.2z"};
    return fmt::format(R"(<path d="M{:.1f} {:.1f}{}"/>)", x, y,
                       kShapes.at(series % kShapes.size()));
  }

  void Mark(size_t series, const std::string& tip, const std::string& shapes) {
    Add(fmt::format(R"(<g class="mark s{}"><title>{}</title>{}</g>)", series % 8, Escape(tip),
                    shapes));
  }

  template <typename Label>
  void AxisAcross(const Axis& axis, Label label) {
    for (const double tick : axis.Ticks(static_cast<size_t>((right - left) / 80))) {
      Add(Line(X(axis, tick), top, X(axis, tick), bottom, "grid"));
      Text(X(axis, tick), bottom + 14, "middle", label(tick));
    }
  }
  void AxisAcross(const Axis& axis) {
    AxisAcross(axis, [&](double tick) { return FormatQuantity(axis.quantity, tick); });
  }

  void Legend(const std::vector<std::string>& names) {
    double x = left;
    for (size_t i = 0; i < names.size(); ++i) {
      const double width = 26 + 7 * static_cast<double>(names[i].size());
      if (x + width > right) std::tie(x, foot_) = std::pair(left, foot_ + 16);
      Mark(i, names[i], Symbol(i, x, bottom + foot_));
      Text(x + 9, bottom + foot_, "start", names[i], "name");
      x += width;
    }
  }

  std::string Svg() const {
    return fmt::format("<svg viewBox=\"0 0 {} {}\" role=\"img\">\n{}</svg>", width_,
                       bottom + foot_ + 12, body_);
  }

  const double top = 16;
  const double left;
  const double right;
  const double bottom;

 private:
  double width_;
  double foot_ = 34;
  std::string body_;
};

}  // namespace gpuferry
