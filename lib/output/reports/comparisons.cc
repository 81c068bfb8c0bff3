#include "lib/output/runs/comparisons.h"

#include <algorithm>
#include <ctime>
#include <map>

#include "lib/base/text.h"
#include "lib/model/gpu_list.h"
#include "lib/model/times.h"
#include "lib/output/experiments/view.h"
#include "lib/output/fleets/documents.h"
#include "lib/output/fleets/groups.h"
#include "lib/output/reports/reports.h"

namespace gpuferry::output {
namespace {

// A list that the terminal cuts short comes again in full among the details.
template <typename MakeDocument>
Document WithCharts(const MakeDocument& make, Figure first, const std::vector<Chart>& charts) {
  constexpr size_t kMostRows = 1000;
  Document report = make(LayoutLimits{.width = SIZE_MAX});
  std::vector<Section> whole = make(LayoutLimits{.width = SIZE_MAX, .details = true}).sections;
  for (size_t i = 0; i < whole.size(); ++i) {
    Section& all = whole[i];
    if (all.detail) continue;
    const Section& shown = report.sections[i];
    const bool same = all.table.rows.size() == shown.table.rows.size() &&
                      std::ranges::equal(all.notes, shown.notes, {}, &Note::text, &Note::text);
    all.heading = "In full" + (all.heading.empty() ? "" : ": " + all.heading);
    if (same) all = {};
  }
  std::erase_if(report.sections, [](const Section& section) { return section.detail; });
  AddCharts({std::move(first)}, charts, {}, report);
  for (Section& section : whole) {
    Shorten(kMostRows, section);
    report.AddDetail(std::move(section));
  }
  return report;
}

// Of a CaseChange or a ChangeRow.
template <typename Row>
Intervals::Row IntervalOf(const std::string& name, const Row& row, double threshold) {
  return {name,
          row.change(),
          row.change_low(),
          row.change_high(),
          row.outcome() == v1::OUTCOME_SLOWER   ? Intervals::kSlower
          : row.outcome() == v1::OUTCOME_FASTER ? Intervals::kFaster
                                                : Intervals::kNoChange,
          fmt::format("{}: {} ({})", name, SignedPercent(row.change()),
                      OutcomeCell(row.outcome(), row.change(), threshold).text)};
}

// Each group's GPUs along the headline rate, with the nodes that need action named.
DotPlot SpreadOf(const v1::FleetReport& report) {
  DotPlot plot{.title = "Each GPU's rate: " + report.headline_case(),
               .legend = {"fine", "needs action", "only slower than its peers", "no verdict"}};
  const CohortNames names(report);
  for (const v1::FleetRow& row : report.rows()) {
    if (!row.has_bytes_per_second()) continue;
    const size_t series = row.state() == v1::NODE_STATE_NEEDS_ACTION        ? 1
                          : row.state() == v1::NODE_STATE_SLOWER_THAN_PEERS ? 2
                          : row.state() == v1::NODE_STATE_UNKNOWN           ? 3
                                                                            : 0;
    plot.bands[names.Of(row.group(), row.model())].push_back(
        {row.bytes_per_second(), series, fmt::format("{} GPU {}", row.node(), row.gpu()),
         series == 1 ? row.node() : ""});
  }
  return plot;
}

// The curves that both runs have, on the same axes.
std::vector<Chart> Overlaid(const v1::Run& before, const v1::Run& after) {
  std::vector<Chart> both;
  std::map<std::string, std::vector<Series>> earlier;
  for (Chart& chart : ChartsOf(before)) earlier[chart.title] = std::move(chart.series);
  for (Chart chart : ChartsOf(after)) {
    const auto match = earlier.find(chart.title);
    if (match == earlier.end()) continue;
    for (Series& series : chart.series) series.name += " after";
    for (const Series& series : match->second)
      chart.series.push_back({series.name + " before", series.points});
    both.push_back(std::move(chart));
  }
  return both;
}

// For each kind of copy that was measured at several sizes, a curve for each group.
std::vector<Chart> GroupCurves(const v1::FleetReport& report) {
  const CohortNames names(report);
  std::vector<Chart> charts;
  std::string headline_title;
  for (const v1::GroupCase& summary : report.cases()) {
    if (!summary.has_sweep()) continue;
    const std::string title = summary.sweep() + ": each group's median bandwidth";
    if (summary.name() == report.headline_case()) headline_title = title;
    auto chart = std::ranges::find(charts, title, &Chart::title);
    if (chart == charts.end()) chart = charts.insert(chart, {.title = title, .x_name = "size"});
    const std::string cohort = names.Of(summary.group(), summary.model());
    if (chart->series.empty() || chart->series.back().name != cohort)
      chart->series.push_back({cohort});
    const double rate = summary.bytes_per_second();
    chart->series.back().points.push_back({static_cast<double>(summary.bytes()), rate, rate, rate});
  }
  for (Chart& chart : charts) {
    for (Series& series : chart.series) std::ranges::sort(series.points, {}, &Point::x);
  }
  // A line between a check's one tiny copy and its one large copy would be made up.
  constexpr size_t kFewestSizes = 3;
  std::erase_if(charts, [](Chart& chart) {
    std::erase_if(chart.series,
                  [](const Series& series) { return series.points.size() < kFewestSizes; });
    return chart.series.empty();
  });
  std::ranges::stable_partition(charts,
                                [&](const Chart& chart) { return chart.title == headline_title; });
  return charts;
}

}  // namespace

Document ReportOf(const v1::Comparison& comparison, const v1::Run& before, const v1::Run& after) {
  if (comparison.has_before_split()) {
    Document report = DocumentOfPrograms(comparison);
    report.title = report.sections.front().heading;
    AddCharts({TimeSplits{.rows = {{"before", comparison.before_split()},
                                   {"after", comparison.after_split()}},
                          .one_scale = true}},
              {}, {}, report);
    return report;
  }
  Intervals changes{"Change in speed"};
  for (const MergedChange& merged : MergeChanges(comparison)) {
    changes.rows.push_back(IntervalOf(GpusInWords(merged.gpus) + ": " + merged.typical->name(),
                                      *merged.typical, comparison.threshold()));
  }
  Document report =
      WithCharts([&](const LayoutLimits& limits) { return DocumentOf(comparison, limits); },
                 changes, Overlaid(before, after));
  report.title = fmt::format("{} against {}", comparison.after(), comparison.before());
  report.about = "Each change's range allows for drift between runs, and for the number of cases.";
  report.AddDetail({"Environment", EnvironmentOf(before)});
  report.AddDetail({"", EnvironmentOf(after)});
  return report;
}

Document ReportOf(const v1::FleetReport& fleet, bool groups_first) {
  Document report = WithCharts(
      [&](const LayoutLimits& limits) { return DocumentOf(fleet, limits, groups_first); },
      SpreadOf(fleet), GroupCurves(fleet));
  google::protobuf::Timestamp now;
  now.set_seconds(std::time(nullptr));
  report.title = "A fleet of " + Counted(fleet.nodes_size(), "node");
  report.about = fmt::format("As of {}. A GPU's peers are its group's GPUs of the same model.",
                             FormatTime(now));
  return report;
}

Document ReportOf(const v1::FleetChange& change) {
  Intervals changes{"Change in speed"};
  for (const v1::ChangeRow* row : MainRows(change))
    changes.rows.push_back(
        IntervalOf(GroupInWords(*row) + ": " + row->name(), *row, change.threshold()));
  Document report = WithCharts(
      [&](const LayoutLimits& limits) { return DocumentOf(change, limits); }, changes, {});
  report.title = fmt::format("{} against {}", change.after(), change.before());
  report.about =
      "GPUs are paired by UUID, and each host counts once. A range allows for drift between runs, "
      "and for the number of cases and groups.";
  return report;
}

}  // namespace gpuferry::output
