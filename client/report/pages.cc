#include "client/report/pages.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "client/experiments/view.h"
#include "client/render/comparisons.h"
#include "client/render/run_text.h"
#include "client/report/comparison_svg.h"
#include "client/report/html.h"
#include "client/report/run_page.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/labels.h"
#include "common/model/links.h"
#include "common/model/names.h"
#include "common/model/run.h"
#include "common/model/times.h"

namespace gpuferry {
namespace {

constexpr size_t kMostFleetRows = 1000;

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

}  // namespace

std::string ComparisonPage(const v1::Comparison& comparison, const v1::Run& before,
                           const v1::Run& after) {
  return HtmlPage(
      fmt::format("{} against {}", comparison.after(), comparison.before()),
      "Each change's range allows for drift between runs, and for the number of cases.",
      comparison.simulated(),
      HtmlSection("Findings", HtmlList(Conclusions(comparison))) +
          HtmlSection("Charts", HtmlFigure("Change in speed", ChangesSvg(comparison), true) +
                                    HtmlCharts(Overlaid(before, after))) +
          HtmlSection("Cases", HtmlTables(TablesOf(comparison))) +
          HtmlSection("Environment", HtmlEnvironment(before) + HtmlEnvironment(after)));
}

std::string FleetPage(const v1::FleetReport& report) {
  const std::string spread = SpreadSvg(report);
  return HtmlPage(
      "Fleet", "An outlier is slower than its group by more than drift and chance explain.",
      report.simulated(),
      HtmlSection("Findings", HtmlList(Conclusions(report))) +
          HtmlSection("Spread",
                      spread.empty() ? "" : HtmlFigure(report.headline_case(), spread, true)) +
          HtmlSection("Hosts and groups", HtmlTables(TablesOf(report, kMostFleetRows))));
}

}  // namespace gpuferry
