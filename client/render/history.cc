#include "client/render/history.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>

#include "client/compare/compare.h"
#include "client/compare/drift.h"
#include "client/render/comparisons.h"
#include "client/render/plot.h"
#include "client/render/run_text.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/checks.h"
#include "common/model/links.h"
#include "common/model/names.h"
#include "common/model/run.h"
#include "common/model/times.h"

namespace gpuferry {
namespace {

constexpr size_t kRowsShown = 8;

// Oldest first.
using Checks = std::vector<const v1::CheckRecord*>;

bool IsBad(const v1::CheckRecord* check) { return check->verdict() != v1::VERDICT_PASS; }

// Each character is the slowest of its share of the checks, so that no dip is averaged away.
std::string Trend(Checks checks, const Terminal& terminal) {
  std::erase_if(checks, [](const v1::CheckRecord* check) { return !HasFigures(*check); });
  if (checks.empty()) return "";
  std::vector<double> all;
  std::vector<double> lowest(std::min(checks.size(), terminal.width - 10), INFINITY);
  for (const v1::CheckRecord* check : checks) {
    double& cell = lowest[all.size() * lowest.size() / checks.size()];
    cell = std::min(cell, all.emplace_back(check->h2d_bytes_per_second()));
  }
  return fmt::format("  h2d  {}\n", Sparkline(lowest, terminal)) +
         terminal.Wrap(
             "       ",
             fmt::format("{} since {}: median {}, from {} to {}", Counted(checks.size(), "check"),
                         FormatTime(checks.front()->time()), FormatRate(Median(all)),
                         FormatNumber(std::ranges::min(all) / 1e9),
                         FormatNumber(std::ranges::max(all) / 1e9))) +
         "\n";
}

// The start of the latest stretch of bad checks.
std::string FirstBad(const Checks& checks) {
  const auto last_bad = std::find_if(checks.rbegin(), checks.rend(), IsBad);
  if (last_bad == checks.rend()) return "Every check passed.";
  const auto last_good = std::find_if_not(last_bad, checks.rend(), IsBad);
  const v1::CheckRecord& first = **std::prev(last_good);
  std::string text = fmt::format("First bad check: {} at {} ({}, {}).", first.run_id(),
                                 FormatTime(first.time()), NameOf(first.verdict()), first.cause());
  if (first.usual().has_slower_since_run_id()) {
    text += fmt::format(" It had been slow since {} at {}.", first.usual().slower_since_run_id(),
                        FormatTime(first.usual().slower_since_time()));
  }
  // The step can be older than the first check that was sure of it.
  const auto step =
      std::ranges::find(checks, first.usual().slower_since_run_id(), &v1::CheckRecord::run_id);
  const auto before = step == checks.end() ? last_good : std::make_reverse_iterator(step);
  if (before != checks.rend() && HasFigures(first)) {
    std::vector<std::string> changes;
    for (const v1::Difference& change : Differences((*before)->environment(), first.environment()))
      changes.push_back(
          fmt::format("{} from {} to {}", change.what(), change.before(), change.after()));
    text += fmt::format(" Then h2d went from {} to {}, and ",
                        FormatNumber((*before)->h2d_bytes_per_second() / 1e9),
                        FormatRate(first.h2d_bytes_per_second()));
    text += changes.empty() ? "nothing else that is recorded changed."
                            : fmt::format("this changed: {}.", absl::StrJoin(changes, "; "));
  }
  return last_bad == checks.rbegin() ? text : text + " It has passed again since.";
}

Grid Latest(const Checks& checks) {
  Grid grid{.columns = {{"time", Align::kRight},
                        {"run"},
                        {"verdict"},
                        {"h2d GB/s", Align::kRight},
                        {"d2h GB/s", Align::kRight},
                        {"latency", Align::kRight},
                        {"link"},
                        {"notes"}}};
  for (size_t i = checks.size() - std::min(checks.size(), kRowsShown); i < checks.size(); ++i) {
    const v1::CheckRecord& check = *checks[i];
    grid.rows.push_back({FormatTime(check.time()), check.run_id(), VerdictCell(check.verdict()),
                         HasFigures(check) ? FormatNumber(check.h2d_bytes_per_second() / 1e9) : "",
                         HasFigures(check) ? FormatNumber(check.d2h_bytes_per_second() / 1e9) : "",
                         check.has_latency_seconds() ? FormatSeconds(check.latency_seconds()) : "",
                         DescribeLink(check.environment().devices(0).link()),
                         Trim(check.cause() + (check.baseline() ? " baseline" : ""))});
  }
  return grid;
}

}  // namespace

std::string RenderHistory(const v1::ListChecksResponse& history, const Terminal& terminal) {
  if (history.checks().empty())
    return "No checks yet. 'gpuferry check' makes one, and gpuferryd --schedule 1h one an hour.\n";
  std::map<std::string, Checks> by_uuid;
  for (auto check = history.checks().rbegin(); check != history.checks().rend(); ++check) {
    if (check->environment().devices().empty()) continue;
    // A GPU that was missing from the start has only its number.
    const v1::Device& gpu = check->environment().devices(0);
    by_uuid[gpu.uuid().empty() ? std::to_string(gpu.index()) : gpu.uuid()].push_back(&*check);
  }
  std::multimap<uint32_t, const Checks*> by_index;
  for (const auto& [uuid, checks] : by_uuid)
    by_index.emplace(checks.back()->environment().devices(0).index(), &checks);

  std::string text =
      SimulatedBanner(std::ranges::any_of(history.checks(), &v1::CheckRecord::simulated), terminal);
  for (const auto& [index, checks] : by_index) {
    const v1::Device& device = checks->back()->environment().devices(0);
    if (!text.empty()) text += "\n";
    text +=
        terminal.Paint(Colour::kBold,
                       Printable(fmt::format("GPU {}: {}{}", index, device.name(),
                                             device.uuid().empty() ? "" : ", " + device.uuid()))) +
        "\n";
    text += Trend(*checks, terminal) + RenderGrid(Latest(*checks), terminal) + "\n" +
            terminal.Wrap("  ", Printable(FirstBad(*checks)));
    if (IsLost(device) && checks->back()->run_id() != history.checks(0).run_id())
      text += "  Later checks do not miss it.\n";
  }
  return text;
}

}  // namespace gpuferry
