#include "lib/output/html/pages.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <map>

#include "lib/base/text.h"
#include "lib/model/times.h"
#include "lib/output/experiments/view.h"
#include "lib/output/fleets/change.h"
#include "lib/output/fleets/fleet.h"
#include "lib/output/fleets/groups.h"
#include "lib/output/html/comparison_svg.h"
#include "lib/output/html/html.h"
#include "lib/output/html/run_page.h"
#include "lib/output/runs/comparisons.h"

namespace gpuferry::output {
namespace {

constexpr size_t kMostFleetRows = 1000;
constexpr size_t kMostComparedCharts = 4;
constexpr LayoutLimits kWholeLists = {.width = SIZE_MAX, .details = true};

// A page shows what the terminal does, then its charts, and folds away the rest.
template <typename MakeBrief>
std::string PageOf(const std::string& title, const std::string& about, const MakeBrief& make,
                   const std::string& charts_html, const std::string& last_html = "") {
  const Document document = make(LayoutLimits{.width = SIZE_MAX});
  Document whole = make(kWholeLists);
  std::vector<Section> folded;
  for (size_t i = 0; i < whole.evidence.size(); ++i) {
    const Section& all = whole.evidence[i];
    const Section& shown = document.evidence[i];
    if (all.table.rows.size() == shown.table.rows.size() && all.notes == shown.notes) continue;
    folded.push_back(all);
    folded.back().heading = "In full" + (all.heading.empty() ? "" : ": " + all.heading);
  }
  std::ranges::move(whole.details, std::back_inserter(folded));
  for (Section& section : folded) Shorten(kMostFleetRows, section);
  return HtmlPage(title, about, document.simulated,
                  HtmlAnswer(document.answer) + HtmlSections(document.evidence) + charts_html +
                      HtmlFolded(folded) + last_html);
}

std::string ChartsSection(const std::string& first_html, const std::vector<Chart>& charts) {
  const auto cut =
      charts.begin() + std::min<std::ptrdiff_t>(std::ssize(charts), kMostComparedCharts);
  return HtmlSection("Charts", first_html + HtmlCharts({charts.begin(), cut})) +
         HtmlDetails("More charts", HtmlCharts({cut, charts.end()}));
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
  for (const v1::GroupCase& summary : report.cases()) {
    if (!summary.has_sweep()) continue;
    const std::string title = summary.sweep() + ": each group's median bandwidth";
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
  std::ranges::stable_partition(charts, [&](const Chart& chart) {
    return report.headline_case().starts_with(chart.title.substr(0, chart.title.find(':')));
  });
  return charts;
}

}  // namespace

std::string ComparisonPage(const v1::Comparison& comparison, const v1::Run& before,
                           const v1::Run& after) {
  return PageOf(
      fmt::format("{} against {}", comparison.after(), comparison.before()),
      "Each change's range allows for drift between runs, and for the number of cases.",
      [&](const LayoutLimits& limits) { return DocumentOf(comparison, limits); },
      ChartsSection(HtmlFigure("Change in speed", ChangesSvg(comparison), true),
                    Overlaid(before, after)),
      HtmlDetails("Environment", HtmlEnvironment(before) + HtmlEnvironment(after)));
}

std::string FleetPage(const v1::FleetReport& report, bool groups_first) {
  google::protobuf::Timestamp now;
  now.set_seconds(std::time(nullptr));
  return PageOf(
      "A fleet of " + Counted(report.nodes_size(), "node"),
      fmt::format("As of {}. A GPU's peers are its group's GPUs of the same model.",
                  FormatTime(now)),
      [&](const LayoutLimits& limits) { return DocumentOf(report, limits, groups_first); },
      ChartsSection(
          HtmlFigure("Each GPU's rate: " + report.headline_case(), SpreadSvg(report), true),
          GroupCurves(report)));
}

std::string FleetChangePage(const v1::FleetChange& change) {
  return PageOf(
      fmt::format("{} against {}", change.after(), change.before()),
      "GPUs are paired by UUID, and each host counts once. A range allows for drift between runs, "
      "and for the number of cases and groups.",
      [&](const LayoutLimits& limits) { return DocumentOf(change, limits); },
      ChartsSection(HtmlFigure("Change in speed", ChangesSvg(change), true), {}));
}

}  // namespace gpuferry::output
