#include "client/report/comparison_svg.h"

#include <algorithm>
#include <map>

#include "client/render/comparisons.h"
#include "client/report/drawing.h"
#include "common/base/units.h"
#include "common/model/names.h"

namespace gpuferry {

std::string ChangesSvg(const v1::Comparison& comparison) {
  constexpr double kRow = 18;
  Drawing drawing(kWide, 380, kRow * comparison.cases_size());
  Axis change{.low = -0.2, .high = 0.2};
  for (const v1::CaseChange& item : comparison.cases()) {
    change.low = std::min(change.low, item.change_low());
    change.high = std::max({change.high, item.change(), std::min(item.change_high(), 1.0)});
  }
  drawing.AxisAcross(change, [](double tick) { return fmt::format("{:+.0f}%", tick * 100); });
  drawing.Add(Drawing::Line(drawing.X(change, 0), drawing.top, drawing.X(change, 0), drawing.bottom,
                            "marker"));
  double y = drawing.top + kRow / 2;
  for (const v1::CaseChange& item : comparison.cases()) {
    const size_t series = item.outcome() == v1::OUTCOME_SLOWER   ? 1
                          : item.outcome() == v1::OUTCOME_FASTER ? 2
                                                                 : 0;
    drawing.Text(drawing.left - 8, y, "end", fmt::format("GPU {}: {}", item.gpu(), item.name()),
                 "name");
    drawing.Mark(
        series,
        fmt::format("{}: {:+.1f}% ({})", item.name(), item.change() * 100, NameOf(item.outcome())),
        Drawing::Line(drawing.X(change, item.change_low()), y,
                      drawing.X(change, item.change_high()), y) +
            Drawing::Symbol(series, drawing.X(change, item.change()), y));
    y += kRow;
  }
  drawing.Legend({"same", "slower", "faster"});
  return drawing.Svg();
}

std::string SpreadSvg(const v1::FleetReport& report) {
  constexpr double kRow = 96;
  constexpr size_t kMostNamed = 12;
  std::map<std::string, std::vector<const v1::FleetRow*>> groups;
  Axis rate{.quantity = Quantity::kRate, .high = 0};
  for (const v1::FleetRow& row : report.rows()) {
    if (row.has_bytes_per_second()) groups[row.group()].push_back(&row);
    rate.high = std::max(rate.high, 1.05 * row.bytes_per_second());
  }
  if (groups.empty()) return "";
  Drawing drawing(kWide, 200, kRow * static_cast<double>(groups.size()));
  drawing.AxisAcross(rate);
  double top = drawing.top;
  for (const auto& [name, rows] : groups) {
    drawing.Text(drawing.left - 8, top + kRow / 2, "end", name, "name");
    for (size_t i = 0; i < rows.size(); ++i) {
      const v1::FleetRow& row = *rows[i];
      // Spread evenly over the band, by the golden ratio, so that equal rates do not hide each
      // other.
      const double y =
          top + 8 + (kRow - 16) * std::fmod(0.5 + 0.618034 * static_cast<double>(i), 1.0);
      const double x = drawing.X(rate, row.bytes_per_second());
      drawing.Mark(row.outlier() ? 1 : 0,
                   fmt::format("{}: {}", NameOfRow(row), FormatRate(row.bytes_per_second())),
                   Drawing::Symbol(row.outlier() ? 1 : 0, x, y));
      if (row.outlier() && i < kMostNamed) drawing.Text(x - 8, y, "end", NameOfRow(row), "name");
    }
    top += kRow;
  }
  drawing.Legend({"GPU", "outlier"});
  return drawing.Svg();
}

}  // namespace gpuferry
