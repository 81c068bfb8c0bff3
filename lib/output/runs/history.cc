#include <absl/strings/strip.h>

#include <algorithm>
#include <map>

#include "lib/analysis/compare/statistics.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/answers.h"
#include "lib/model/checks.h"
#include "lib/model/links.h"
#include "lib/model/names.h"
#include "lib/model/times.h"
#include "lib/output/experiments/main_tables.h"
#include "lib/output/runs/comparisons.h"
#include "lib/output/runs/documents.h"
#include "lib/output/runs/health.h"

namespace gpuferry::output {
namespace {

// One card's checks, oldest first.
using Checks = std::vector<const v1::CheckRecord*>;

constexpr size_t kRowsShown = 8;

bool IsBad(const v1::CheckRecord* check) { return check->verdict() != v1::VERDICT_PASS; }
bool HadBadCheck(const Checks& checks) { return std::ranges::any_of(checks, IsBad); }

Checks WithFigures(Checks checks) {
  std::erase_if(checks, [](const v1::CheckRecord* check) { return !HasFigures(*check); });
  return checks;
}

// There is a check, and each has figures.
Trend Sparkline(const Checks& checks) {
  std::vector<double> rates;
  std::vector<Trend::Sample> samples;
  for (const v1::CheckRecord* check : checks)
    samples.push_back({.rate = rates.emplace_back(check->h2d_bytes_per_second())});
  return {
      .title = fmt::format("{} since {}: median {}, from {} to {}", Counted(checks.size(), "check"),
                           FormatTime(checks.front()->time()), FormatRate(compare::Median(rates)),
                           FormatNumber(std::ranges::min(rates) / 1e9),
                           FormatNumber(std::ranges::max(rates) / 1e9)),
      .lines = {{"to GPU", samples}}};
}

Cell VerdictAndCause(const v1::CheckRecord& check) {
  Cell cell = VerdictCell(check.verdict());
  if (check.has_likely_cause()) cell.text += ", " + NameOf(check.likely_cause());
  if (check.baseline()) cell.text += ", baseline";
  return cell;
}

Grid Latest(const Checks& checks) {
  Grid grid{.columns = {{"time", Align::kRight},
                        {"run"},
                        {"GB/s to GPU", Align::kRight},
                        {"GB/s from GPU", Align::kRight},
                        {"latency", Align::kRight},
                        {"PCIe link"},
                        {"verdict"}}};
  for (size_t i = checks.size() - std::min(checks.size(), kRowsShown); i < checks.size(); ++i) {
    const v1::CheckRecord& check = *checks[i];
    const std::string link = DescribeLink(check.environment().devices(0).link());
    grid.rows.push_back({FormatTime(check.time()), check.run_id(),
                         HasFigures(check) ? FormatNumber(check.h2d_bytes_per_second() / 1e9) : "",
                         HasFigures(check) ? FormatNumber(check.d2h_bytes_per_second() / 1e9) : "",
                         check.has_latency_seconds() ? FormatSeconds(check.latency_seconds()) : "",
                         std::string(absl::StripPrefix(link, "PCIe ")), VerdictAndCause(check)});
  }
  return grid;
}

const v1::Device& GpuOf(const Checks& checks) { return checks.back()->environment().devices(0); }

// An older check says nothing of today.
Cell AnswerHistory(const v1::ListChecksResponse& history) {
  const v1::CheckRecord& newest = history.checks(0);
  std::vector<v1::CheckRecord> latest;
  std::ranges::copy_if(history.checks(), std::back_inserter(latest), [&](const auto& check) {
    return check.run_id() == newest.run_id() && !check.environment().devices().empty();
  });
  if (latest.empty()) return {"No check names a GPU.", Colour::kBold};
  const v1::Verdict worst = std::ranges::max(latest, {}, &v1::CheckRecord::verdict).verdict();
  return {fmt::format("Latest check, {}: {}", FormatTime(newest.time()),
                      AnswerVerdicts(latest).sentences.at(0)),
          worst == v1::VERDICT_FAIL   ? Colour::kRed
          : worst == v1::VERDICT_WARN ? Colour::kYellow
                                      : Colour::kBold};
}

Grid Overview(std::vector<Checks> cards) {
  std::ranges::stable_sort(cards, std::greater(),
                           [](const Checks& checks) { return checks.back()->verdict(); });
  Grid grid{.columns = {{"GPU", Align::kRight},
                        {"latest verdict"},
                        {"last checked"},
                        {"checks passed", Align::kRight},
                        {"latest GB/s to GPU", Align::kRight},
                        {"median GB/s to GPU", Align::kRight},
                        {"lowest GB/s to GPU", Align::kRight}}};
  for (const Checks& checks : cards) {
    const v1::CheckRecord& latest = *checks.back();
    std::vector<double> rates;
    for (const v1::CheckRecord* check : checks) {
      if (HasFigures(*check)) rates.push_back(check->h2d_bytes_per_second() / 1e9);
    }
    const auto cell = [](double rate) { return Cell(FormatNumber(rate), Magnitude{rate}); };
    grid.rows.push_back(
        {std::to_string(GpuOf(checks).index()), VerdictCell(latest.verdict()),
         FormatTime(latest.time()),
         fmt::format("{} of {}", checks.size() - std::ranges::count_if(checks, IsBad),
                     checks.size()),
         HasFigures(latest) ? cell(rates.back()) : "",
         rates.empty() ? "" : cell(compare::Median(rates)),
         rates.empty() ? "" : cell(std::ranges::min(rates))});
  }
  return MergeGpuRows(grid);
}

void AddCard(const Checks& checks, bool detail, Document& document) {
  const v1::Device& gpu = GpuOf(checks);
  Section card{.heading = fmt::format("GPU {}: {}{}", gpu.index(), gpu.name(),
                                      gpu.uuid().empty() ? "" : ", " + gpu.uuid()),
               .table = Latest(checks),
               .detail = detail};
  if (const Checks measured = WithFigures(checks); !measured.empty())
    card.figures = {Sparkline(measured)};
  document.sections.push_back(card);
}

// One list for each card, by GPU number, and then from the oldest card to the newest.
std::vector<Checks> ByCard(const v1::ListChecksResponse& history) {
  std::map<std::string, size_t> places;
  std::vector<Checks> cards;
  for (const v1::CheckRecord& check : history.checks()) {
    if (check.environment().devices().empty()) continue;
    // A GPU that was missing from the start has only its number.
    const v1::Device& gpu = check.environment().devices(0);
    const auto [place, added] = places.try_emplace(
        gpu.uuid().empty() ? std::to_string(gpu.index()) : gpu.uuid(), cards.size());
    (added ? cards.emplace_back() : cards[place->second]).push_back(&check);
  }
  for (Checks& checks : cards) std::ranges::reverse(checks);
  std::ranges::reverse(cards);
  std::ranges::stable_sort(cards, {}, [](const Checks& checks) { return GpuOf(checks).index(); });
  return cards;
}

}  // namespace

Document DocumentOf(const v1::ListChecksResponse& history, const LayoutLimits& /*limits*/) {
  const v1::Health& node = history.health();
  Document document{std::ranges::any_of(history.checks(), &v1::CheckRecord::simulated) ||
                    node.simulated()};
  if (node.fitness() == v1::FITNESS_UNFIT)
    document.answer.emplace_back("The node is " + StandingFaults(node.gpus()), Colour::kRed);
  if (node.fitness() == v1::FITNESS_UNKNOWN && node.has_bad_since_time())
    document.answer.emplace_back("The node is " + node.summary() + ".", Colour::kYellow);
  const std::vector<Checks> cards = ByCard(history);
  document.answer.push_back(
      history.checks().empty()
          ? "No checks are stored. 'gpuferry check' makes one, and 'gpuferryd --schedule 1h' makes "
            "one every hour."
          : AnswerHistory(history));
  document.sections = {SpellsOf(node)};
  if (cards.size() > 1) {
    document.sections.push_back({.table = Overview(cards)});
    document.left_out = {"each GPU's trend and latest checks"};
  }
  const auto troubled = std::ranges::count_if(cards, HadBadCheck);
  for (const Checks& checks : cards) {
    const bool shown = cards.size() == 1 || (troubled == 1 && HadBadCheck(checks));
    AddCard(checks, !shown, document);
  }
  return document;
}

Trend TrendOf(const v1::ListChecksResponse& history) {
  constexpr size_t kMostMarks = 40;
  Trend trend{"Bandwidth to the GPU in each check"};
  if (history.checks().empty()) return trend;
  const auto time_of = [](const v1::CheckRecord& check) { return UnixSeconds(check.time()); };
  const auto [oldest, newest] = std::ranges::minmax_element(history.checks(), {}, time_of);
  const double span = time_of(*newest) - time_of(*oldest);
  const auto [unit, unit_name] = span > 3 * 86400  ? std::pair(86400.0, "days")
                                 : span > 3 * 3600 ? std::pair(3600.0, "hours")
                                 : span > 3 * 60   ? std::pair(60.0, "minutes")
                                                   : std::pair(1.0, "seconds");
  trend.time_name = fmt::format("{} before {}", unit_name, FormatTime(newest->time()));
  for (const Checks& card : ByCard(history)) {
    const Checks checks = WithFigures(card);
    if (checks.empty()) continue;
    auto& [name, samples] = trend.lines.emplace_back();
    name = fmt::format("GPU {}", GpuOf(checks).index());
    for (size_t i = 0; i < checks.size(); ++i) {
      const v1::CheckRecord& check = *checks[i];
      samples.push_back({(time_of(check) - time_of(*newest)) / unit, check.h2d_bytes_per_second()});
      if (i > 0 && i + kMostMarks < checks.size() && checks[i - 1]->verdict() == check.verdict())
        continue;
      samples.back().tip =
          fmt::format("{} at {}: {}, {}", name, FormatTime(check.time()),
                      FormatRate(check.h2d_bytes_per_second()), NameOf(check.verdict()));
    }
  }
  return trend;
}

}  // namespace gpuferry::output
