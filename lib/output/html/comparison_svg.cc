#include "lib/output/html/comparison_svg.h"

#include <algorithm>
#include <map>
#include <set>

#include "lib/base/units.h"
#include "lib/model/gpu_list.h"
#include "lib/output/fleets/change.h"
#include "lib/output/fleets/fleet.h"
#include "lib/output/fleets/groups.h"
#include "lib/output/html/drawing.h"
#include "lib/output/runs/comparisons.h"

namespace gpuferry::output {
namespace {

struct Interval {
  std::string name;
  double change;
  double low;
  double high;
  v1::Outcome outcome;
};

// Of a CaseChange or a ChangeRow.
template <typename Row>
Interval IntervalOf(std::string name, const Row& row) {
  return {std::move(name), row.change(), row.change_low(), row.change_high(), row.outcome()};
}

std::string IntervalsSvg(std::vector<Interval> rows, double threshold) {
  constexpr double kRow = 18;
  constexpr size_t kMostRows = 40;
  if (rows.empty()) return "";
  rows.resize(std::min(rows.size(), kMostRows));
  Drawing drawing(kWide, 380, kRow * static_cast<double>(rows.size()));
  Axis axis{.low = -0.1, .high = 0.1};
  for (const Interval& row : rows) {
    axis.low = std::min(axis.low, row.low);
    axis.high = std::max({axis.high, row.change, std::min(row.high, 1.0)});
  }
  drawing.AxisAcross(axis, [](double tick) { return fmt::format("{:+.0f}%", tick * 100); });
  drawing.Add(
      Drawing::Line(drawing.X(axis, 0), drawing.top, drawing.X(axis, 0), drawing.bottom, "marker"));
  double y = drawing.top + kRow / 2;
  for (const Interval& row : rows) {
    const size_t series = row.outcome == v1::OUTCOME_SLOWER   ? 1
                          : row.outcome == v1::OUTCOME_FASTER ? 2
                                                              : 0;
    drawing.Text(drawing.left - 8, y, "end", row.name, "name");
    drawing.Mark(series,
                 fmt::format("{}: {} ({})", row.name, SignedPercent(row.change),
                             OutcomeCell(row.outcome, row.change, threshold).text),
                 Drawing::Line(drawing.X(axis, row.low), y, drawing.X(axis, row.high), y) +
                     Drawing::Symbol(series, drawing.X(axis, row.change), y));
    y += kRow;
  }
  drawing.Legend({"no change shown", "slower", "faster"});
  return drawing.Svg();
}

struct Dot {
  double rate;
  // Series 0 is the crowd.
  size_t series;
  std::string name;
  // Dots with the same label share one.
  std::string label;
};

// Each band's dots are worst first.
std::string DotsSvg(const std::map<std::string, std::vector<Dot>>& bands,
                    const std::vector<std::string>& legend) {
  constexpr double kBand = 112;
  constexpr size_t kMostLabels = 12;
  // More than this hide each other, and only make the page heavy.
  constexpr size_t kMostDots = 1000;
  if (bands.empty()) return "";
  Axis rate{.quantity = Quantity::kRate, .high = 0};
  for (const auto& [name, dots] : bands)
    rate.high = std::max(rate.high, 1.05 * std::ranges::max(dots, {}, &Dot::rate).rate);
  Drawing drawing(kWide, 200, kBand * static_cast<double>(bands.size()));
  drawing.AxisAcross(rate);
  double top = drawing.top;
  for (const auto& [name, dots] : bands) {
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
  drawing.Legend(legend);
  return drawing.Svg();
}

}  // namespace

std::string ChangesSvg(const v1::Comparison& comparison) {
  std::vector<Interval> rows;
  for (const MergedChange& merged : MergeChanges(comparison))
    rows.push_back(
        IntervalOf(GpusInWords(merged.gpus) + ": " + merged.typical->name(), *merged.typical));
  return IntervalsSvg(std::move(rows), comparison.threshold());
}

std::string ChangesSvg(const v1::FleetChange& change) {
  std::vector<Interval> rows;
  for (const v1::ChangeRow* row : MainRows(change))
    rows.push_back(IntervalOf(GroupInWords(*row) + ": " + row->name(), *row));
  return IntervalsSvg(std::move(rows), change.threshold());
}

std::string SpreadSvg(const v1::FleetReport& report) {
  std::map<std::pair<std::string, std::string>, std::vector<Dot>> cohorts;
  for (const v1::FleetRow& row : report.rows()) {
    if (!row.has_bytes_per_second()) continue;
    const size_t series = row.state() == v1::NODE_STATE_NEEDS_ACTION        ? 1
                          : row.state() == v1::NODE_STATE_SLOWER_THAN_PEERS ? 2
                          : row.state() == v1::NODE_STATE_UNKNOWN           ? 3
                                                                            : 0;
    cohorts[{row.group(), row.model()}].push_back(
        {row.bytes_per_second(), series, NameOfRow(row), series == 1 ? row.node() : ""});
  }
  std::map<std::string, std::vector<Dot>> bands;
  const CohortNames names(report);
  for (auto& [key, dots] : cohorts) bands[names.Of(key.first, key.second)] = std::move(dots);
  return DotsSvg(bands, {"fine", "needs action", "only slower than its peers", "no verdict"});
}

std::string PeersSvg(const v1::FleetReport& report, const std::string& run_id) {
  std::map<std::pair<std::string, std::string>, std::vector<Dot>> cohorts;
  for (const v1::FleetRow& row : report.rows()) {
    if (row.run_id() != run_id || !row.has_bytes_per_second()) continue;
    const std::string name = fmt::format("GPU {}", row.gpu());
    cohorts[{row.group(), row.model()}].push_back(
        {row.bytes_per_second(), 1, name, row.state() == v1::NODE_STATE_FINE ? "" : name});
  }
  for (const v1::FleetRow& row : report.rows()) {
    const auto cohort = cohorts.find({row.group(), row.model()});
    if (row.run_id() != run_id && row.has_bytes_per_second() && cohort != cohorts.end())
      cohort->second.push_back({row.bytes_per_second(), 0, "a peer", ""});
  }
  std::map<std::string, std::vector<Dot>> bands;
  const CohortNames names(report);
  for (auto& [key, dots] : cohorts) bands[names.Of(key.first, key.second)] = std::move(dots);
  return DotsSvg(bands, {"other nodes' GPUs", "this node's"});
}

}  // namespace gpuferry::output
