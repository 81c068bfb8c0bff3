#include "lib/output/html/node_page.h"

#include <algorithm>

#include "lib/base/units.h"
#include "lib/model/checks.h"
#include "lib/model/names.h"
#include "lib/model/times.h"
#include "lib/output/html/comparison_svg.h"
#include "lib/output/html/drawing.h"
#include "lib/output/html/html.h"
#include "lib/output/html/run_page.h"
#include "lib/output/runs/history.h"
#include "lib/output/runs/node.h"

namespace gpuferry::output {
namespace {

// A line for each card, with a mark on its latest checks and on each change of verdict.
std::string HistorySvg(const v1::ListChecksResponse& history) {
  constexpr size_t kMostMarks = 40;
  const auto time_of = [](const v1::CheckRecord& check) {
    return static_cast<double>(check.time().seconds()) + check.time().nanos() / 1e9;
  };
  const v1::CheckRecord& newest = *std::ranges::max_element(history.checks(), {}, time_of);
  const double span =
      time_of(newest) - time_of(*std::ranges::min_element(history.checks(), {}, time_of));
  Axis rate{.quantity = Quantity::kRate, .high = 0};
  for (const v1::CheckRecord& check : history.checks())
    rate.high = std::max(rate.high, 1.1 * check.h2d_bytes_per_second());
  if (span <= 0 || rate.high <= 0) return "";
  const auto [unit, unit_name] = span > 3 * 86400  ? std::pair(86400.0, "days")
                                 : span > 3 * 3600 ? std::pair(3600.0, "hours")
                                 : span > 3 * 60   ? std::pair(60.0, "minutes")
                                                   : std::pair(1.0, "seconds");
  const Axis time{.low = -span / unit, .high = 0};
  Drawing drawing(kWide, 76, 200);
  drawing.AxisAcross(time, [](double tick) { return fmt::format("{:g}", std::abs(tick)); });
  drawing.AxisUp(rate);
  drawing.AxisTitle(fmt::format("{} before {}", unit_name, FormatTime(newest.time())));
  std::vector<std::string> names;
  for (Checks checks : ByCard(history)) {
    std::erase_if(checks, [](const v1::CheckRecord* check) { return !HasFigures(*check); });
    if (checks.empty()) continue;
    const size_t series = names.size();
    names.push_back(fmt::format("GPU {}", checks.back()->environment().devices(0).index()));
    std::vector<std::pair<double, double>> places;
    for (size_t i = 0; i < checks.size(); ++i) {
      const v1::CheckRecord& check = *checks[i];
      const auto [x, y] =
          places.emplace_back(drawing.X(time, (time_of(check) - time_of(newest)) / unit),
                              drawing.Y(rate, check.h2d_bytes_per_second()));
      if (i > 0 && i + kMostMarks < checks.size() && checks[i - 1]->verdict() == check.verdict())
        continue;
      drawing.Mark(series,
                   fmt::format("{} at {}: {}, {}", names.back(), FormatTime(check.time()),
                               FormatRate(check.h2d_bytes_per_second()), NameOf(check.verdict())),
                   Drawing::Symbol(series, x, y));
    }
    drawing.Curve(series, names.back(), places);
  }
  drawing.Legend(names);
  return drawing.Svg();
}

std::string Part(const std::string& heading, const Document& document,
                 const std::string& figure_html) {
  std::string lead;
  for (const Cell& line : document.answer) lead += "<p>" + HtmlSpan(line) + "</p>";
  return HtmlSection(heading, lead) + HtmlSections(document.evidence) +
         HtmlSection("", figure_html) + HtmlDetails("Each GPU", HtmlSections(document.details));
}

std::string History(const std::optional<v1::ListChecksResponse>& history) {
  if (!history) {
    return Part("History",
                {.answer = {"A saved run has none. For it, make this report with --server and the "
                            "run's id, or with --history."}},
                "");
  }
  if (history->checks().empty()) return Part("History", {.answer = {"No check is stored."}}, "");
  return Part("History", DocumentOf(*history),
              HtmlFigure("Bandwidth to the GPU in each check", HistorySvg(*history), true));
}

}  // namespace

std::string NodePage(const v1::Run& run, const NodeEvidence& evidence) {
  std::string html = HtmlSections(IdentityAndPath(run)) + History(evidence.history);
  if (evidence.fleet) {
    html += Part("Peers", AmongPeers(run, *evidence.fleet),
                 HtmlFigure("Each GPU's rate: " + evidence.fleet->headline_case(),
                            PeersSvg(*evidence.fleet, run.id()), true));
  }
  return RunPage(run, html);
}

}  // namespace gpuferry::output
