#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <map>

#include "lib/analysis/compare/compare.h"
#include "lib/analysis/compare/statistics.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/alike.h"
#include "lib/model/answers.h"
#include "lib/model/checks.h"
#include "lib/model/gpu_list.h"
#include "lib/model/links.h"
#include "lib/model/names.h"
#include "lib/model/times.h"
#include "lib/output/experiments/main_tables.h"
#include "lib/output/runs/comparisons.h"
#include "lib/output/runs/documents.h"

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

// The start of the latest stretch of bad checks.
std::string FirstBad(const Checks& checks) {
  const auto last_bad = std::find_if(checks.rbegin(), checks.rend(), IsBad);
  if (last_bad == checks.rend()) return "Every check passed.";
  const auto last_good = std::find_if_not(last_bad, checks.rend(), IsBad);
  const v1::CheckRecord& first = **std::prev(last_good);
  std::string text =
      fmt::format("First bad check: {} at {} ({}, {}).", first.run_id(), FormatTime(first.time()),
                  NameOf(first.verdict()), NameOf(first.likely_cause()));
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
    for (const v1::Difference& change :
         compare::Differences((*before)->environment(), first.environment()))
      changes.push_back(
          fmt::format("{} from {} to {}", change.what(), change.before(), change.after()));
    text += fmt::format(" Then bandwidth to the GPU went from {} to {}, and ",
                        FormatNumber((*before)->h2d_bytes_per_second() / 1e9),
                        FormatRate(first.h2d_bytes_per_second()));
    text += changes.empty() ? "nothing else that is recorded changed."
                            : fmt::format("this changed: {}.", absl::StrJoin(changes, "; "));
  }
  return last_bad == checks.rbegin() ? text : text + " It has passed again since.";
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

bool IsNoLongerMissed(const Checks& checks, const v1::CheckRecord& newest) {
  return IsLost(GpuOf(checks)) && checks.back()->run_id() != newest.run_id();
}

// The newest check's verdicts. An older verdict says nothing of today, so it is only pointed out.
Cell AnswerHistory(const std::vector<Checks>& cards, const v1::CheckRecord& newest) {
  std::vector<v1::CheckRecord> latest;
  std::set<uint32_t> older;
  std::set<uint32_t> older_and_bad;
  std::set<uint32_t> recovered;
  v1::Verdict worst = v1::VERDICT_PASS;
  const google::protobuf::Timestamp* bad_since = nullptr;
  for (const Checks& checks : cards) {
    const uint32_t gpu = GpuOf(checks).index();
    const bool current = checks.back()->run_id() == newest.run_id();
    // A later card with the same number has replaced this one.
    older.erase(gpu);
    older_and_bad.erase(gpu);
    if (!current) {
      (IsBad(checks.back()) ? older_and_bad : older).insert(gpu);
      continue;
    }
    latest.push_back(*checks.back());
    worst = std::max(worst, checks.back()->verdict());
    const auto last_good = std::find_if_not(checks.rbegin(), checks.rend(), IsBad);
    if (last_good == checks.rbegin()) {
      if (HadBadCheck(checks)) recovered.insert(gpu);
    } else if (const auto& time = (*std::prev(last_good))->time();
               bad_since == nullptr || time.seconds() < bad_since->seconds()) {
      bad_since = &time;
    }
  }
  std::vector<std::string> sentences = AnswerVerdicts(latest).sentences;
  if (sentences.empty()) return {"No check names a GPU.", Colour::kBold};
  sentences.resize(1);
  sentences[0] = fmt::format("Latest check, {}: {}", FormatTime(newest.time()), sentences[0]);
  if (!older_and_bad.empty())
    sentences.push_back(GpusInWords(older_and_bad) + " did not pass when last checked.");
  if (bad_since != nullptr) sentences.push_back("Bad since " + FormatTime(*bad_since) + ".");
  if (!older.empty()) sentences.push_back("It did not cover " + GpusInWords(older) + ".");
  if (!recovered.empty()) sentences.push_back(GpusInWords(recovered) + " had a bad check before.");
  return {AnswerText(sentences), worst == v1::VERDICT_FAIL   ? Colour::kRed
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

std::string Story(const Checks& checks, const v1::CheckRecord& newest) {
  return FirstBad(checks) +
         (IsNoLongerMissed(checks, newest) ? " Later checks do not miss it." : "");
}

void AddCard(const Checks& checks, const v1::CheckRecord& newest, bool detail, Document& document) {
  const v1::Device& gpu = GpuOf(checks);
  Section card{.heading = fmt::format("GPU {}: {}{}", gpu.index(), gpu.name(),
                                      gpu.uuid().empty() ? "" : ", " + gpu.uuid()),
               .table = Latest(checks),
               .detail = detail};
  if (const Checks measured = WithFigures(checks); !measured.empty())
    card.figures = {Sparkline(measured)};
  document.sections.push_back(card);
  document.sections.push_back({.notes = {Story(checks, newest)}, .detail = detail});
}

// For the cards that had a bad check. Those with the same verdicts and rates share one story.
Section Stories(const std::vector<Checks>& cards, const v1::CheckRecord& newest) {
  std::vector<GpuItem> items;
  std::vector<std::string> stories;
  for (const Checks& checks : cards) {
    if (!HadBadCheck(checks)) continue;
    stories.push_back(Story(checks, newest));
    GpuItem& item = items.emplace_back(GpuItem{GpuOf(checks).index()});
    for (const v1::CheckRecord* check : checks) {
      if (!IsBad(check)) continue;
      item.key += check->run_id() + NameOf(check->likely_cause());
      item.figures = {{check->h2d_bytes_per_second()}};
    }
  }
  Section section;
  for (const AlikeGroup& alike : GroupAlike(items))
    section.notes.emplace_back(SayOnce(alike, items, stories));
  return section;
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

Document DocumentOf(const v1::ListChecksResponse& history, const LayoutLimits& limits) {
  if (history.checks().empty()) {
    return {.answer = {"No checks yet. 'gpuferry check' makes one, and 'gpuferryd --schedule 1h' "
                       "makes one every hour."}};
  }
  const v1::CheckRecord& newest = history.checks(0);
  const std::vector<Checks> cards = ByCard(history);
  Document document{std::ranges::any_of(history.checks(), &v1::CheckRecord::simulated),
                    {AnswerHistory(cards, newest)}};
  const auto troubled = std::ranges::count_if(cards, HadBadCheck);
  if (cards.size() > 1) {
    document.sections = {{.table = Overview(cards)}};
    document.left_out = {"each GPU's trend and latest checks"};
  }
  if (troubled > 1 && !limits.details) document.sections.push_back(Stories(cards, newest));
  for (const Checks& checks : cards) {
    const bool shown = cards.size() == 1 || (troubled == 1 && HadBadCheck(checks));
    AddCard(checks, newest, !shown, document);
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
