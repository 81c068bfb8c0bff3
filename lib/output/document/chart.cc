#include "lib/output/document/chart.h"

#include <algorithm>
#include <cmath>

#include "lib/base/units.h"

namespace gpuferry::output {

std::string FormatQuantity(Quantity quantity, double value) {
  if (quantity == Quantity::kSeconds) return value == 0 ? "0" : FormatSeconds(value);
  if (quantity == Quantity::kRate) return FormatRate(value);
  const auto whole = static_cast<uint64_t>(value > 0 ? std::min(std::round(value), 1e19) : 0);
  return quantity == Quantity::kBytes ? FormatBytes(whole) : FormatCount(whole);
}

Axis Axis::Across(const Chart& chart) {
  Axis axis{chart.x, true, INFINITY, 0};
  for (const Series& series : chart.series) {
    axis.low = std::min(axis.low, series.points.front().x);
    axis.high = std::max(axis.high, series.points.back().x);
  }
  return axis;
}

Axis Axis::Up(const Chart& chart) {
  Axis axis{chart.y, chart.y == Quantity::kSeconds, INFINITY, chart.level ? chart.level->value : 0};
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) {
      axis.low = std::min(axis.low, point.low);
      axis.high = std::max(axis.high, point.high);
    }
  }
  axis.low = axis.logarithmic ? axis.low / 1.2 : 0;
  axis.high *= axis.logarithmic ? 1.2 : 1.04;
  return axis;
}

double Axis::Place(double value) const {
  if (!(high > low)) return 0.5;
  const double place =
      logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
  return place > 0 ? std::min(place, 1.0) : 0;  // NaN too, since callers index with it.
}

std::vector<double> Axis::Ticks(size_t most) const {
  if (!(high > low) || !std::isfinite(high)) return {low};
  std::vector<double> ticks;
  if (logarithmic) {
    const double base = quantity == Quantity::kBytes || high / low < 300 ? 2 : 10;
    const auto first = static_cast<int>(std::ceil(std::log(low) / std::log(base) - 1e-9));
    const auto last = static_cast<int>(std::floor(std::log(high) / std::log(base) + 1e-9));
    for (int power = first; power <= last; power += (last - first) / static_cast<int>(most) + 1)
      ticks.push_back(std::pow(base, power));
    return ticks.size() > 1 ? ticks : std::vector{low, high};
  }
  const double rough = (high - low) / static_cast<double>(most);
  double step = std::pow(10, std::floor(std::log10(rough)));
  step *= rough > 5 * step ? 10 : rough > 2 * step ? 5 : 2;
  for (auto i = static_cast<int>(std::ceil(low / step)); i * step <= high; ++i)
    ticks.push_back(i * step);
  return ticks;
}

}  // namespace gpuferry::output
