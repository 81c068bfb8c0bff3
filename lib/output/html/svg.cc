#include "lib/output/html/svg.h"

#include <algorithm>
#include <set>
#include <span>

#include "lib/base/units.h"
#include "lib/model/fixes.h"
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

std::string SvgOf(const Chart& chart) {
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

std::string SvgOf(const Timelines& timelines) {
  constexpr double kLane = 10;
  constexpr double kRow = 3 * kLane + 10;
  Drawing drawing(kWide, 190, kRow * static_cast<double>(timelines.strategies.size()));
  // One very slow strategy would squeeze the rest into a corner, so the axis may cut it off. A
  // program before its fix is shown whole.
  std::vector<double> ends;
  std::ranges::transform(timelines.strategies, std::back_inserter(ends),
                         [](const v1::Measurement* m) { return EndOf(*m); });
  Axis time{.quantity = Quantity::kSeconds, .high = std::ranges::max(ends)};
  if (ends.size() > 2 && !timelines.strategies.front()->has_fix())
    time.high = std::min(time.high, 5 * std::ranges::min(ends));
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

std::string SvgOf(const TimeSplits& splits) {
  constexpr double kBar = 18;
  constexpr double kRow = kBar + 24;
  const std::vector<std::string> names = {"copies that overlap no kernel", "kernels", "idle GPU"};
  Drawing drawing(kWide, 190, kRow * static_cast<double>(splits.rows.size()) - kBar);
  double longest = 0;
  for (const auto& [name, split] : splits.rows) longest = std::max(longest, split.seconds());
  double y = drawing.top;
  for (const auto& [name, split] : splits.rows) {
    const Axis time{.high = splits.one_scale ? longest : split.seconds()};
    drawing.Text(drawing.left - 8, y + kBar / 2, "end",
                 fmt::format("{}, {}", name, FormatSeconds(split.seconds())), "name");
    double start = 0;
    size_t series = 0;
    for (const double seconds :
         {split.exposed_copy_seconds(), split.kernel_seconds(), split.idle_seconds()}) {
      const double from = drawing.X(time, start);
      const double width = drawing.X(time, start += seconds) - from;
      const std::string share = ShareOfTime(seconds / split.seconds());
      drawing.Mark(series, fmt::format("{}: {} ({})", names[series], FormatSeconds(seconds), share),
                   fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{}"/>)", from,
                               y, width, kBar));
      if (width > 30) drawing.Text(from + width / 2, y + kBar + 8, "middle", share);
      ++series;
    }
    y += kRow;
  }
  drawing.Legend(names);
  return drawing.Svg();
}

std::string SvgOf(const Trend& trend) {
  Axis time{.low = 0, .high = 0};
  Axis rate{.quantity = Quantity::kRate, .high = 0};
  for (const auto& [name, samples] : trend.lines) {
    time.low = std::min(time.low, std::ranges::min(samples, {}, &Trend::Sample::time).time);
    rate.high = std::max(rate.high, 1.1 * std::ranges::max(samples, {}, &Trend::Sample::rate).rate);
  }
  if (time.low >= 0 || rate.high <= 0) return "";

  Drawing drawing(kWide, 76, 200);
  drawing.AxisAcross(time, [](double tick) { return fmt::format("{:g}", std::abs(tick)); });
  drawing.AxisUp(rate);
  drawing.AxisTitle(trend.time_name);
  std::vector<std::string> names;
  for (const auto& [name, samples] : trend.lines) {
    const size_t series = names.size();
    std::vector<std::pair<double, double>> places;
    for (const Trend::Sample& sample : samples) {
      const auto [x, y] =
          places.emplace_back(drawing.X(time, sample.time), drawing.Y(rate, sample.rate));
      if (!sample.tip.empty()) drawing.Mark(series, sample.tip, Drawing::Symbol(series, x, y));
    }
    drawing.Curve(series, names.emplace_back(name), places);
  }
  drawing.Legend(names);
  return drawing.Svg();
}

std::string SvgOf(const Intervals& intervals) {
  constexpr double kRow = 18;
  constexpr size_t kMostRows = 40;
  const auto rows = std::span(intervals.rows).first(std::min(intervals.rows.size(), kMostRows));
  if (rows.empty()) return "";
  Drawing drawing(kWide, 380, kRow * static_cast<double>(rows.size()));
  Axis axis{.low = -0.1, .high = 0.1};
  for (const Intervals::Row& row : rows) {
    axis.low = std::min(axis.low, row.low);
    axis.high = std::max({axis.high, row.change, std::min(row.high, 1.0)});
  }
  drawing.AxisAcross(axis, [](double tick) { return fmt::format("{:+.0f}%", tick * 100); });
  drawing.Add(
      Drawing::Line(drawing.X(axis, 0), drawing.top, drawing.X(axis, 0), drawing.bottom, "marker"));
  double y = drawing.top + kRow / 2;
  for (const Intervals::Row& row : rows) {
    drawing.Text(drawing.left - 8, y, "end", row.name, "name");
    drawing.Mark(row.kind, row.tip,
                 Drawing::Line(drawing.X(axis, row.low), y, drawing.X(axis, row.high), y) +
                     Drawing::Symbol(row.kind, drawing.X(axis, row.change), y));
    y += kRow;
  }
  drawing.Legend({"no change shown", "slower", "faster"});
  return drawing.Svg();
}

std::string SvgOf(const DotPlot& plot) {
  constexpr double kBand = 112;
  constexpr size_t kMostLabels = 12;
  // More than this hide each other, and only make the page heavy.
  constexpr size_t kMostDots = 1000;
  if (plot.bands.empty()) return "";
  Axis rate{.quantity = Quantity::kRate, .high = 0};
  for (const auto& [name, dots] : plot.bands)
    rate.high = std::max(rate.high, 1.05 * std::ranges::max(dots, {}, &DotPlot::Dot::rate).rate);
  Drawing drawing(kWide, 200, kBand * static_cast<double>(plot.bands.size()));
  drawing.AxisAcross(rate);
  double top = drawing.top;
  for (const auto& [name, dots] : plot.bands) {
    drawing.Text(drawing.left - 8, top + kBand / 2, "end", name, "name");
    if (top > drawing.top)
      drawing.Add(Drawing::Line(drawing.left, top, drawing.right, top, "grid"));
    // Spread over the band by the golden ratio, so that equal rates do not hide each other.
    const auto y_of = [&](size_t i) {
      return top + 8 + (kBand - 16) * std::fmod(0.3 + 0.618034 * static_cast<double>(i), 1.0);
    };
    // Backwards, so that the worst are on top.
    for (size_t i = dots.size(); i-- > 0;) {
      if (i >= kMostDots && i % (dots.size() / kMostDots + 1) != 0) continue;
      drawing.Mark(dots[i].series, fmt::format("{}: {}", dots[i].name, FormatRate(dots[i].rate)),
                   Drawing::Symbol(dots[i].series, drawing.X(rate, dots[i].rate), y_of(i)));
    }
    std::set<std::string_view> labelled;
    for (size_t i = 0; i < dots.size() && labelled.size() < kMostLabels; ++i) {
      if (dots[i].label.empty() || !labelled.insert(dots[i].label).second) continue;
      // Beside the outermost of the dots that share it.
      const bool near_start = rate.Place(dots[i].rate) < 0.15;
      size_t outer = i;
      for (size_t j = i; j < std::min(dots.size(), kMostDots); ++j) {
        if (dots[j].label == dots[i].label && (dots[j].rate > dots[outer].rate) == near_start)
          outer = j;
      }
      drawing.Text(drawing.X(rate, dots[outer].rate) + (near_start ? 8 : -8), y_of(outer),
                   near_start ? "start" : "end", dots[i].label, "name");
    }
    top += kBand;
  }
  drawing.Legend(plot.legend);
  return drawing.Svg();
}

}  // namespace gpuferry::output
