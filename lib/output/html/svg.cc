#include "lib/output/html/svg.h"

#include <algorithm>

#include "lib/base/units.h"
#include "lib/model/names.h"
#include "lib/output/html/drawing.h"

namespace gpuferry::output {
namespace {

void AddSeries(const Chart& chart, size_t index, const Axis& x, const Axis& y, Drawing& drawing) {
  const Series& series = chart.series[index];
  std::vector<std::pair<double, double>> places;
  places.reserve(series.points.size());
  for (const Point& point : series.points)
    places.emplace_back(drawing.X(x, point.x), drawing.Y(y, point.y));
  drawing.Curve(index, series.name, places);
  for (const Point& point : series.points) {
    const double across = drawing.X(x, point.x);
    std::string tip = fmt::format("{} at {}: {}", series.name, FormatQuantity(chart.x, point.x),
                                  FormatQuantity(chart.y, point.y));
    if (point.high > point.low)
      tip += fmt::format(" ({} to {})", FormatQuantity(chart.y, point.low),
                         FormatQuantity(chart.y, point.high));
    drawing.Mark(index, tip,
                 Drawing::Line(across, drawing.Y(y, point.low), across, drawing.Y(y, point.high)) +
                     Drawing::Symbol(index, across, drawing.Y(y, point.y)));
  }
}

}  // namespace

std::string ChartSvg(const Chart& chart) {
  Drawing drawing(560, 76, 230);
  const Axis x = Axis::Across(chart);
  const Axis y = Axis::Up(chart);
  drawing.AxisAcross(x);
  drawing.AxisUp(y);
  drawing.AxisTitle(chart.x_name);
  if (chart.level) {
    const double level = drawing.Y(y, chart.level->value);
    drawing.Add(Drawing::Line(drawing.left, level, drawing.right, level, "marker"));
    drawing.Text(drawing.right, level - 9, "end", chart.level->name);
  }
  if (chart.boundary) {
    const double across = drawing.X(x, chart.boundary->value);
    const bool on_left = x.Place(chart.boundary->value) < 0.6;
    drawing.Add(Drawing::Line(across, drawing.top, across, drawing.bottom, "marker"));
    drawing.Text(across + (on_left ? 5 : -5), drawing.top + 26, on_left ? "start" : "end",
                 chart.boundary->name);
  }
  std::vector<std::string> names;
  for (size_t i = 0; i < chart.series.size(); ++i) {
    AddSeries(chart, i, x, y, drawing);
    names.push_back(chart.series[i].name);
  }
  drawing.Legend(names);
  return drawing.Svg();
}

std::string TimelinesSvg(const Timelines& timelines) {
  constexpr double kLane = 10;
  constexpr double kRow = 3 * kLane + 10;
  Drawing drawing(kWide, 190, kRow * static_cast<double>(timelines.strategies.size()));
  // One very slow strategy would squeeze the rest into a corner, so the axis may cut it off.
  std::vector<double> ends;
  std::ranges::transform(timelines.strategies, std::back_inserter(ends),
                         [](const v1::Measurement* m) { return EndOf(*m); });
  Axis time{.quantity = Quantity::kSeconds, .high = std::ranges::max(ends)};
  if (ends.size() > 2) time.high = std::min(time.high, 5 * std::ranges::min(ends));
  drawing.AxisAcross(time);
  double y = drawing.top;
  for (const v1::Measurement* m : timelines.strategies) {
    const std::string distortion = DistortionOf(*m);
    if (!distortion.empty()) drawing.Text(drawing.left - 8, y + 2.4 * kLane, "end", distortion);
    drawing.Text(drawing.left - 8, y + (distortion.empty() ? 1.5 : 0.6) * kLane, "end",
                 fmt::format("{}, {}", NameOfTimeline(*m), FormatSeconds(m->median_seconds())),
                 "name");
    for (const v1::PhaseSpan& span : m->timeline()) {
      if (span.start_seconds() >= time.high) continue;
      const size_t lane = std::clamp<int>(span.phase() - v1::PHASE_SEND, 0, 2);
      const double from = drawing.X(time, span.start_seconds());
      drawing.Mark(
          lane,
          fmt::format("job {} {}: {}", span.job(), NameOf(span.phase()),
                      FormatSeconds(span.end_seconds() - span.start_seconds())),
          fmt::format(
              R"(<rect data-series="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{}"/>)",
              NameOfTimeline(*m), from, y + kLane * static_cast<double>(lane),
              std::max(1.2, drawing.X(time, span.end_seconds()) - from), kLane));
    }
    if (EndOf(*m) > time.high)
      drawing.Text(drawing.right + 3, y + 1.5 * kLane, "start", "→", "name");
    y += kRow;
  }
  drawing.Legend({"send (top)", "compute (middle)", "receive (bottom)"});
  return drawing.Svg();
}

}  // namespace gpuferry::output
