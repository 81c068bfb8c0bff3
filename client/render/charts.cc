#include "client/render/charts.h"

#include <algorithm>
#include <cmath>

#include "client/render/result_tables.h"
#include "common/base/text.h"
#include "common/model/cases.h"
#include "common/model/checks.h"
#include "common/model/names.h"
#include "common/model/run.h"

namespace gpuferry {
namespace {

template <typename Item>
Item& FindOrAdd(std::vector<Item>& items, std::string Item::*key, Item fresh) {
  const auto found = std::ranges::find(items, fresh.*key, key);
  return found != items.end() ? *found : items.emplace_back(std::move(fresh));
}

Chart& Add(std::vector<Chart>& charts, Chart blank, const std::string& series, double x,
           const v1::Measurement& m) {
  Point point{x, m.median_seconds(),
              m.has_ci_low_seconds() ? m.ci_low_seconds() : m.median_seconds(),
              m.has_ci_high_seconds() ? m.ci_high_seconds() : m.median_seconds()};
  if (blank.y == Quantity::kRate) {
    const auto bytes = static_cast<double>(m.bytes());
    point = {x, bytes / point.y, bytes / point.high, bytes / point.low};
  }
  Chart& chart = FindOrAdd(charts, &Chart::title, std::move(blank));
  if (x > 0 && point.low > 0 && std::isfinite(point.high))
    FindOrAdd(chart.series, &Series::name, Series{series}).points.push_back(point);
  return chart;
}

void AddSweep(const v1::Run& run, const v1::Measurement& m, std::vector<Chart>& charts) {
  std::optional<Marker> crossover;
  for (const v1::Finding& finding : run.findings()) {
    const auto about = [&](const char* field) {
      return finding.subject().count(field) > 0 &&
             finding.subject().at(field) == FieldText(m, field);
    };
    if (finding.code() == "crossover" && finding.gpu() == m.gpu() && !m.duplex() &&
        about("direction") && about("call") && finding.values().count("bytes") > 0) {
      crossover = {"pinned wins from here", finding.values().at("bytes")};
    }
  }
  const auto size = static_cast<double>(m.bytes());
  Chart& bandwidth =
      Add(charts, {"Bandwidth: " + SweepOf(run, m), "size", Quantity::kBytes, Quantity::kRate},
          VariantOf(m), size, m);
  bandwidth.boundary = crossover;
  for (const v1::Device& device : run.environment().devices()) {
    const std::optional<double> raw = RawBytesPerSecond(device.link());
    if (raw && device.index() == m.gpu() && m.direction() != v1::DIRECTION_D2D)
      bandwidth.level = {DescribeLink(device.link()) + " limit", *raw};
  }
  Add(charts,
      {"Time for one copy: " + SweepOf(run, m), "size", Quantity::kBytes, Quantity::kSeconds},
      VariantOf(m), size, m)
      .boundary = crossover;
}

void AddOffload(const v1::Run& run, const v1::Measurement& m, std::vector<Chart>& charts) {
  if (m.allocation() == v1::ALLOCATION_EACH_CALL && run.spec().offload().allocations_size() > 1)
    return;
  const std::string work =
      fmt::format("{}{} {}", GpuPrefix(run, m), NameOf(m.dtype()), NameOf(m.workload()));
  Add(charts,
      {fmt::format("Break-even by size: {}, {}", work, Counted(m.iterations(), "iteration")),
       "elements", Quantity::kCount, Quantity::kSeconds},
      NameOf(m.strategy()), static_cast<double>(m.elements()), m);
  Add(charts,
      {fmt::format("Break-even by iterations: {}, {} elements", work, FormatCount(m.elements())),
       "iterations", Quantity::kCount, Quantity::kSeconds},
      NameOf(m.strategy()), m.iterations(), m);
}

}  // namespace

std::string FormatQuantity(Quantity quantity, double value) {
  if (quantity == Quantity::kSeconds) return value == 0 ? "0" : FormatSeconds(value);
  if (quantity == Quantity::kRate) return FormatRate(value);
  const auto whole = static_cast<uint64_t>(std::min(std::round(value), 1e19));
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
  return std::clamp(
      logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low),
      0.0, 1.0);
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

std::vector<Chart> ChartsOf(const v1::Run& run) {
  std::vector<Chart> charts;
  for (const v1::Measurement& m : run.measurements()) {
    if (!IsMeasured(m)) continue;
    if (m.experiment() == v1::EXPERIMENT_TRANSFER) AddSweep(run, m, charts);
    if (m.experiment() == v1::EXPERIMENT_OFFLOAD) AddOffload(run, m, charts);
    if (m.experiment() == v1::EXPERIMENT_FILE && !m.has_phase()) {
      Add(charts,
          {GpuPrefix(run, m) + "Time by passes, without set-up", "passes", Quantity::kCount,
           Quantity::kSeconds},
          NameOf(m.strategy()), m.iterations(), m);
    }
  }
  for (Chart& chart : charts) {
    for (Series& series : chart.series) std::ranges::sort(series.points, {}, &Point::x);
  }
  std::erase_if(charts, [](const Chart& chart) {
    return std::ranges::none_of(chart.series,
                                [](const Series& series) { return series.points.size() > 1; });
  });
  return charts;
}

std::vector<Timelines> TimelinesOf(const v1::Run& run) {
  std::vector<Timelines> groups;
  for (const v1::Measurement& m : run.measurements()) {
    if (!(EndOf(m) > 0)) continue;
    const std::string title =
        fmt::format("{}Timeline of {}, {} elements", GpuPrefix(run, m),
                    Counted(m.jobs(), NameOf(m.workload()) + " job"), FormatCount(m.elements()));
    FindOrAdd(groups, &Timelines::title, Timelines{title}).strategies.push_back(&m);
  }
  return groups;
}

double EndOf(const v1::Measurement& traced) {
  double end = 0;
  for (const v1::PhaseSpan& span : traced.timeline()) end = std::max(end, span.end_seconds());
  return end;
}

}  // namespace gpuferry
