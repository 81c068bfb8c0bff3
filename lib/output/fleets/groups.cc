#include "lib/output/fleets/groups.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/output/runs/comparisons.h"

namespace gpuferry::output {
namespace {

constexpr size_t kMostGroups = 20;
constexpr size_t kMostNamed = 4;

bool IsTime(const v1::Ranking& ranking) { return ranking.measure() == v1::MEASURE_TIME; }

// One run costs a tiny fraction of a cent.
std::string CostUnit(const v1::Ranking& ranking) { return IsTime(ranking) ? "million runs" : "TB"; }

std::string ValueOf(const v1::Ranking& ranking, double value) {
  if (ranking.by_cost()) return "$" + FormatNumber(IsTime(ranking) ? value * 1e6 : value);
  return IsTime(ranking) ? FormatSeconds(value) : FormatRate(value);
}

std::string Subject(const v1::Ranking& ranking) {
  if (IsTime(ranking)) return "for " + ranking.name().substr(0, ranking.name().find(','));
  return ranking.measure() == v1::MEASURE_GPU_RATE ? "with one GPU copying"
                                                   : "with all GPUs copying";
}

Cell AnswerOf(const v1::Ranking& ranking) {
  const std::string question = (ranking.by_cost() ? "on cost " : "on speed ") + Subject(ranking);
  const std::string among =
      ranking.left_out().empty()
          ? ""
          : fmt::format(" ({} left out)", Counted(ranking.left_out_size(), "group"));
  if (!ranking.has_winner()) {
    return {fmt::format(
                "Not enough to tell {} apart {}{}.",
                SomeInWords({ranking.contenders().begin(), ranking.contenders().end()}, kMostNamed),
                question, among),
            Colour::kYellow};
  }
  return {fmt::format("{} wins {}: {}{}, against {} for {}{}.", ranking.winner(), question,
                      ValueOf(ranking, ranking.standings(0).value()),
                      ranking.by_cost() ? " a " + CostUnit(ranking) : "",
                      ValueOf(ranking, ranking.standings(1).value()), ranking.standings(1).group(),
                      among),
          Colour::kBold};
}

// Whether a difference that would count is within the ratio's uncertainty.
bool IsUnclear(const v1::FleetReport& report, const v1::Standing& standing) {
  return standing.has_ratio() && standing.ratio_low() <= 1 && standing.ratio_high() >= 1 &&
         std::abs(standing.ratio() - 1) >= report.threshold();
}

std::string RatioOf(const v1::FleetReport& report, const v1::Ranking& ranking,
                    const v1::Standing& standing) {
  if (!standing.has_ratio())
    return standing.group() == report.reference() && ranking.standings_size() > 1 ? "1x " : "";
  return FormatNumber(standing.ratio()) + (IsUnclear(report, standing) ? "x?" : "x ");
}

std::string HeadingOf(const v1::Ranking& ranking) {
  if (IsTime(ranking)) return "Time on one GPU: " + ranking.name();
  return (ranking.measure() == v1::MEASURE_GPU_RATE ? "One GPU: "
                                                    : "The whole instance, all GPUs copying: ") +
         ranking.name();
}

// `costs` is the same ranking by cost, or null.
Section SectionOf(const v1::FleetReport& report, const v1::Ranking& ranking,
                  const v1::Ranking* costs, const LayoutLimits& limits) {
  Section section{
      HeadingOf(ranking),
      {.columns = {
           {"group"},
           {"nodes", Align::kRight},
           {"median", Align::kRight},
           {IsTime(ranking) ? "nodes' range" : "nodes' range, GB/s", Align::kRight},
           {(IsTime(ranking) ? "time vs " : "speed vs ") + report.reference(), Align::kRight},
           {"best strategy"},
           {"$ an hour", Align::kRight},
           {"per " + CostUnit(ranking), Align::kRight},
           {"cost vs " + report.reference(), Align::kRight}}}};
  const auto end_of_range = [&](double value) {
    return IsTime(ranking) ? FormatSeconds(value) : FormatNumber(value / 1e9);
  };
  std::map<std::string_view, const v1::Standing*> cost_of;
  for (const v1::Standing& cost :
       (costs == nullptr ? v1::Ranking::default_instance() : *costs).standings())
    cost_of[cost.group()] = &cost;
  bool any_unclear = false;
  for (const v1::Standing& standing : ranking.standings()) {
    std::vector<Cell>& row = section.table.rows.emplace_back(std::vector<Cell>{
        standing.group(), std::to_string(standing.nodes()), ValueOf(ranking, standing.value()),
        standing.nodes() > 1 && (limits.details || costs == nullptr || !IsTime(ranking))
            ? end_of_range(standing.min_value()) + " to " + end_of_range(standing.max_value())
            : "",
        RatioOf(report, ranking, standing), standing.strategy()});
    if (const auto found = cost_of.find(standing.group()); found != cost_of.end()) {
      const v1::Standing& cost = *found->second;
      row.insert(row.end(), {fmt::format("{:.{}f}", cost.dollars_per_hour(),
                                         cost.dollars_per_hour() < 1 ? 3 : 2),
                             ValueOf(*costs, cost.value()), RatioOf(report, *costs, cost)});
      any_unclear = any_unclear || IsUnclear(report, cost);
    }
    any_unclear = any_unclear || IsUnclear(report, standing);
  }
  Shorten(limits.Most(kMostGroups), section);
  if (any_unclear)
    section.notes.emplace_back(
        "? marks a difference where there is not enough to tell. More nodes would help.");
  std::vector<std::string> unmeasured(ranking.left_out().begin(), ranking.left_out().end());
  if (!unmeasured.empty()) {
    section.notes.emplace_back(fmt::format("Not measured in this case: {}.{}",
                                           SomeInWords(unmeasured, limits.Most(kMostNamed)),
                                           ranking.measure() == v1::MEASURE_INSTANCE_RATE
                                               ? " 'gpuferry fleet run topology' measures it."
                                               : ""));
  }
  const CohortNames names(report);
  std::vector<std::string> mixed;
  for (const v1::Standing& standing : ranking.standings()) {
    if (names.HasSeveralModels(standing.group())) mixed.push_back(standing.group());
  }
  if (!mixed.empty())
    section.notes.emplace_back("Several models are mixed in " +
                               SomeInWords(mixed, limits.Most(kMostNamed)) + ".");
  if (costs == nullptr) return section;
  std::vector<std::string> unpriced;
  for (const v1::Standing& standing : ranking.standings()) {
    if (!standing.has_dollars_per_hour()) unpriced.push_back(standing.group());
  }
  if (!unpriced.empty())
    section.notes.emplace_back("No price for " + SomeInWords(unpriced, limits.Most(kMostNamed)) +
                               ".");
  if (ranking.measure() != v1::MEASURE_INSTANCE_RATE)
    section.notes.emplace_back("These costs pay for the whole instance, while one GPU works.");
  return section;
}

}  // namespace

std::vector<Cell> RankingAnswers(const v1::FleetReport& report, size_t most) {
  std::vector<const v1::Ranking*> order;
  for (const v1::Ranking& ranking : report.rankings()) {
    if (ranking.standings_size() > 1) order.push_back(&ranking);
  }
  // Of the two costs of copying, the whole instance's is the one that uses what was paid for.
  const bool whole = std::ranges::any_of(order, [](const v1::Ranking* ranking) {
    return ranking->measure() == v1::MEASURE_INSTANCE_RATE && ranking->by_cost() &&
           ranking->left_out().empty();
  });
  std::ranges::stable_sort(order, {}, [&](const v1::Ranking* ranking) {
    const bool superseded =
        whole && ranking->by_cost() && ranking->measure() == v1::MEASURE_GPU_RATE;
    return std::pair(superseded, !ranking->by_cost());
  });
  std::vector<Cell> answers;
  for (const v1::Ranking* ranking : order) {
    if (answers.size() < most) answers.push_back(AnswerOf(*ranking));
  }
  if (answers.empty() && most > 0 && report.has_reference())
    answers.emplace_back(
        "There is nothing to rank: that takes two groups that ran the same thing.");
  return answers;
}

std::vector<Section> RankingSections(const v1::FleetReport& report, const LayoutLimits& limits,
                                     bool asked) {
  std::vector<Section> sections;
  for (int i = 0; i < report.rankings_size(); ++i) {
    const v1::Ranking& ranking = report.rankings(i);
    if (ranking.by_cost()) continue;
    // What was not measured is news only to someone who is choosing between groups.
    const bool choosing = asked && ranking.standings_size() + ranking.left_out_size() > 1;
    if (!choosing && ranking.measure() == v1::MEASURE_INSTANCE_RATE && !ranking.left_out().empty())
      continue;
    const bool priced = i + 1 < report.rankings_size() && report.rankings(i + 1).by_cost();
    sections.push_back(
        SectionOf(report, ranking, priced ? &report.rankings(i + 1) : nullptr, limits));
  }
  if (report.slow_groups_size() < 2) return sections;
  Section& slow = sections.emplace_back(
      Section{"Slower than another group with the same hardware",
              {.columns = {{"group"}, {"speed", Align::kRight}, {"of that of"}, {"in case"}}}});
  const CohortNames names(report);
  for (const v1::SlowGroup& group : report.slow_groups()) {
    slow.table.rows.push_back({names.Of(group.group(), group.model()),
                               fmt::format("{:.0f}%", 100 * group.relative_speed()),
                               group.faster_group(), group.name()});
  }
  Shorten(limits.Most(kMostGroups), slow);
  return sections;
}

Cell SlowGroupsAnswer(const v1::FleetReport& report) {
  if (report.slow_groups().empty()) return "";
  const v1::SlowGroup& worst = report.slow_groups(0);
  return {fmt::format("Group {} is {:.0f}% slower than {} with the same hardware, in {}{}.",
                      CohortNames(report).Of(worst.group(), worst.model()),
                      100 * (1 - worst.relative_speed()), worst.faster_group(), worst.name(),
                      report.slow_groups_size() == 1
                          ? ""
                          : fmt::format("; {} more below", report.slow_groups_size() - 1)),
          Colour::kRed};
}

Section EveryCase(const v1::FleetReport& report) {
  Section section{"Each group's median in every case",
                  {.columns = {{"case"},
                               {"group"},
                               {"median", Align::kRight},
                               {"speed vs " + report.reference(), Align::kRight},
                               {"outcome"}}}};
  std::map<std::string, std::vector<const v1::GroupCase*>> by_name;
  std::vector<std::string> names;
  for (const v1::GroupCase& summary : report.cases()) {
    if (by_name[summary.name()].empty()) names.push_back(summary.name());
    by_name[summary.name()].push_back(&summary);
  }
  const CohortNames cohorts(report);
  for (const std::string& name : names) {
    for (const v1::GroupCase* summary : by_name[name]) {
      std::vector<Cell>& row = section.table.rows.emplace_back(
          std::vector<Cell>{name, cohorts.Of(summary->group(), summary->model()),
                            FigureOf(name, summary->bytes(), summary->median_seconds())});
      if (!summary->has_outcome()) continue;
      const double change = summary->relative_speed() - 1;
      row.insert(row.end(), {SignedPercent(change),
                             OutcomeCell(summary->outcome(), change, report.threshold())});
    }
  }
  return section;
}

CohortNames::CohortNames(const v1::FleetReport& report) {
  // Cases are in the order of their groups.
  for (int i = 1; i < report.cases_size(); ++i) {
    const v1::GroupCase& last = report.cases(i - 1);
    if (last.group() == report.cases(i).group() && last.model() != report.cases(i).model())
      mixed_.insert(last.group());
  }
}

std::string CohortNames::Of(const std::string& group, const std::string& model) const {
  return HasSeveralModels(group) ? fmt::format("{} ({})", group, model) : group;
}

}  // namespace gpuferry::output
