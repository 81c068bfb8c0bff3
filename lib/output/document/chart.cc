#include "lib/output/document/chart.h"

#include <algorithm>
#include <cmath>

#include "lib/base/units.h"

namespace gpuferry::output {
namespace {

// Whether the axis was asked for in powers of two. A count's are readable only up to 1,024.
bool IsBinary(const Axis& axis) {
  if (axis.quantity == Quantity::kBytes)
    return FormatQuantity(axis.quantity, axis.high).find('i') != std::string::npos;
  return axis.quantity == Quantity::kCount && axis.high <= 1024 &&
         std::exp2(std::round(std::log2(axis.high))) == axis.high;
}

// The powers of two; or 1, 2, 5, 10 and so on; or as few powers of two or ten as it takes to fit.
std::vector<double> LogarithmicTicks(const Axis& axis, size_t most) {
  const double base = IsBinary(axis) ? 2 : 10;
  const auto ticks_at = [&](const std::vector<double>& factors, int stride) {
    std::vector<double> ticks;
    const int first = static_cast<int>(std::floor(std::log(axis.low) / std::log(base) / stride));
    for (int power = first * stride; std::pow(base, power) <= axis.high * 1.001; power += stride) {
      if (std::isinf(std::pow(base, power))) break;
      for (const double factor : factors) {
        const double tick = factor * std::pow(base, power);
        if (tick >= axis.low / 1.001 && tick <= axis.high * 1.001) ticks.push_back(tick);
      }
    }
    return ticks;
  };
  std::vector<double> ticks = base == 2 ? ticks_at({1}, 1) : ticks_at({1, 2, 5}, 1);
  if (base == 10 && ticks.size() > most + 1) ticks = ticks_at({1, 3}, 1);
  for (int stride = 1; ticks.size() > most + 1; ++stride) ticks = ticks_at({1}, stride);
  return ticks;
}

}  // namespace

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
  if (logarithmic && low > 0) {
    std::vector<double> ticks = LogarithmicTicks(*this, most);
    if (ticks.size() > 1) return ticks;
  }
  const double rough = (high - low) / static_cast<double>(most);
  double step = std::pow(10, std::floor(std::log10(rough)));
  step *= rough > 5 * step ? 10 : rough > 2 * step ? 5 : 2;
  if (quantity == Quantity::kBytes && IsBinary(*this))
    step = std::exp2(std::ceil(std::log2(rough)));
  if (logarithmic && quantity != Quantity::kSeconds) step = std::max(step, 1.0);
  std::vector<double> ticks;
  const double first = std::ceil(low / step);
  for (int i = 0; i <= static_cast<int>(most) && (first + i) * step <= high; ++i)
    ticks.push_back((first + i) * step);
  return ticks;
}

std::string Axis::Label(double tick) const {
  const std::string text = FormatQuantity(quantity, tick);
  const size_t unit = std::min(text.find(' '), text.size());
  std::string number = text.substr(0, unit);
  if (number.find('.') != std::string::npos) number.erase(number.find_last_not_of('0') + 1);
  if (number.ends_with('.')) number.pop_back();
  return number + text.substr(unit);
}

}  // namespace gpuferry::output
