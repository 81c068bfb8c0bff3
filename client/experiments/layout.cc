#include "client/experiments/layout.h"

#include <algorithm>
#include <cmath>

#include "common/base/units.h"
#include "common/model/cases.h"

namespace gpuferry {
namespace {

template <typename Item>
Item& FindOrAdd(std::vector<Item>& items, std::string Item::*key, Item fresh) {
  const auto found = std::ranges::find(items, fresh.*key, key);
  return found != items.end() ? *found : items.emplace_back(std::move(fresh));
}

}  // namespace

Pivot& Tables::At(const std::string& title, const Column& first) {
  const auto found = std::ranges::find_if(
      pivots_, [&](const Pivot& pivot) { return pivot.grid().title == title; });
  return found != pivots_.end() ? *found : pivots_.emplace_back(title, first);
}

std::vector<Grid> Tables::Grids() const {
  std::vector<Grid> grids;
  for (const Pivot& pivot : pivots_) {
    if (!pivot.grid().rows.empty()) grids.push_back(pivot.grid());
  }
  return grids;
}

Chart& Charts::Add(Chart blank, const std::string& series, double x, const v1::Measurement& m) {
  Point point{x, m.median_seconds(),
              m.has_ci_low_seconds() ? m.ci_low_seconds() : m.median_seconds(),
              m.has_ci_high_seconds() ? m.ci_high_seconds() : m.median_seconds()};
  if (blank.y == Quantity::kRate) {
    const auto bytes = static_cast<double>(m.bytes());
    point = {x, bytes / point.y, bytes / point.high, bytes / point.low};
  }
  Chart& chart = FindOrAdd(charts_, &Chart::title, std::move(blank));
  if (x > 0 && point.low > 0 && std::isfinite(point.high))
    FindOrAdd(chart.series, &Series::name, Series{series}).points.push_back(point);
  return chart;
}

std::vector<Chart> Charts::Take() {
  for (Chart& chart : charts_) {
    for (Series& series : chart.series) std::ranges::sort(series.points, {}, &Point::x);
  }
  std::erase_if(charts_, [](const Chart& chart) {
    return std::ranges::none_of(chart.series,
                                [](const Series& series) { return series.points.size() > 1; });
  });
  return std::move(charts_);
}

Cell FigureCell(const v1::Measurement& m, const std::string& figure) {
  if (m.status() == v1::MEASUREMENT_STATUS_FAILED) return {"WRONG DATA", Colour::kRed};
  if (!IsMeasured(m)) return "-";
  return m.disturbed() ? Cell(figure + "*", Colour::kYellow) : Cell(figure);
}

Cell TimeCell(const v1::Measurement& m) { return FigureCell(m, FormatSeconds(m.median_seconds())); }

Cell RateCell(const v1::Measurement& m) {
  return FigureCell(m, FormatNumber(m.bytes_per_second() / 1e9));
}

std::string Uncertainty(const v1::Measurement& m) {
  if (!m.has_ci_low_seconds()) return "";
  return fmt::format("{:.1f}%",
                     (m.ci_high_seconds() - m.ci_low_seconds()) / 2 / m.median_seconds() * 100);
}

std::string GpuPrefix(const v1::Run& run, const v1::Measurement& m) {
  return run.environment().devices_size() > 1 && m.has_gpu() ? fmt::format("GPU {}: ", m.gpu())
                                                             : "";
}

}  // namespace gpuferry
