#include "lib/output/experiments/layout.h"

#include <algorithm>
#include <cmath>

#include "lib/base/units.h"
#include "lib/model/cases.h"
#include "lib/model/shapes.h"

namespace gpuferry::output {

Tables::Tables(const v1::Run& run) : several_gpus_(run.environment().devices_size() > 1) {
  for (const v1::Measurement& m : run.measurements()) {
    if (m.strategy() == v1::STRATEGY_PINNED && IsMeasured(m))
      serial_pinned_.insert({{m.gpu(), m.elements(), m.shape() + WithKernel(m)}, &m});
  }
}

const v1::Measurement* Tables::SerialPinned(const v1::Measurement& m) const {
  const auto [first, end] =
      serial_pinned_.equal_range({m.gpu(), m.elements(), m.shape() + WithKernel(m)});
  // Four small jobs can have the elements of one large one. A search has jobs of its own.
  const auto same_jobs =
      std::find_if(first, end, [&](const auto& each) { return each.second->jobs() == m.jobs(); });
  if (same_jobs != end) return same_jobs->second;
  return first == end ? nullptr : first->second;
}

Pivot& Tables::At(const std::string& title, const Column& first, Role role) {
  return Find(std::nullopt, title, first, role);
}

Pivot& Tables::Of(uint32_t gpu, const std::string& title, const Column& first, Role role) {
  return Find(several_gpus_ ? std::optional(gpu) : std::nullopt, title, first, role);
}

Pivot& Tables::Find(std::optional<uint32_t> gpu, const std::string& title, const Column& first,
                    Role role) {
  const auto [place, added] = places_.try_emplace({gpu, title}, entries_.size());
  if (added) entries_.push_back({Pivot(title, first), role, gpu});
  return entries_[place->second].pivot;
}

std::vector<RunTable> Tables::All() const {
  std::vector<RunTable> tables;
  for (const auto& [pivot, role, gpu] : entries_) {
    if (!pivot.grid().rows.empty()) tables.push_back({pivot.grid(), role, gpu});
  }
  return tables;
}

Chart& Charts::Add(Chart blank, const std::string& series, double x, const v1::Measurement& m) {
  Point point{x, m.median_seconds(),
              m.has_ci_low_seconds() ? m.ci_low_seconds() : m.median_seconds(),
              m.has_ci_high_seconds() ? m.ci_high_seconds() : m.median_seconds()};
  if (blank.y == Quantity::kRate) {
    const auto bytes = static_cast<double>(m.bytes());
    point = {x, bytes / point.y, bytes / point.high, bytes / point.low};
  }
  const auto [place, added] = by_title_.try_emplace(blank.title, charts_.size());
  Chart& chart = added ? charts_.emplace_back(std::move(blank)) : charts_[place->second];
  if (!(x > 0 && point.low > 0 && std::isfinite(point.high))) return chart;
  const auto curve = std::ranges::find(chart.series, series, &Series::name);
  (curve == chart.series.end() ? chart.series.emplace_back(Series{series}) : *curve)
      .points.push_back(point);
  return chart;
}

std::vector<Chart> Charts::Take() {
  for (Chart& chart : charts_) {
    for (Series& series : chart.series) {
      std::vector<Point>& points = series.points;
      std::ranges::stable_sort(points, {}, &Point::x);
      const auto same = [](const Point& a, const Point& b) { return a.x == b.x && a.y == b.y; };
      points.erase(std::unique(points.begin(), points.end(), same), points.end());
    }
  }
  std::erase_if(charts_, [](const Chart& chart) {
    return std::ranges::none_of(chart.series,
                                [](const Series& series) { return series.points.size() > 1; });
  });
  return std::move(charts_);
}

Cell FigureCell(const v1::Measurement& m, Cell figure) {
  if (m.status() == v1::MEASUREMENT_STATUS_FAILED) return {"WRONG DATA", Colour::kRed};
  if (!IsMeasured(m)) return "-";
  if (!m.disturbed()) return figure;
  figure.text += "*";
  figure.colour = Colour::kYellow;
  return figure;
}

Cell SecondsCell(double seconds) { return {FormatSeconds(seconds), Magnitude{seconds}}; }

Cell TimeCell(const v1::Measurement& m) { return FigureCell(m, SecondsCell(m.median_seconds())); }

Cell RateCell(const v1::Measurement& m) {
  return FigureCell(m, {FormatNumber(m.bytes_per_second() / 1e9), Magnitude{m.bytes_per_second()}});
}

Cell Uncertainty(const v1::Measurement& m) {
  if (!m.has_ci_low_seconds()) return "";
  const double share = (m.ci_high_seconds() - m.ci_low_seconds()) / 2 / m.median_seconds();
  return {fmt::format("{:.1f}%", share * 100), Magnitude::OfShare(share)};
}

Cell SpeedupCell(const v1::Measurement& m, const v1::Measurement& against) {
  const double speedup = against.median_seconds() / m.median_seconds();
  return {fmt::format("{:.2f}x", speedup), Magnitude{speedup}};
}

std::string GpuPrefix(const v1::Run& run, const v1::Measurement& m) {
  return run.environment().devices_size() > 1 && m.has_gpu() ? fmt::format("GPU {}: ", m.gpu())
                                                             : "";
}

}  // namespace gpuferry::output
