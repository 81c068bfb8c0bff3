#include "lib/output/runs/comparisons.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "lib/base/text.h"
#include "lib/model/gpu_list.h"
#include "lib/model/names.h"
#include "lib/output/runs/run_summary.h"

namespace gpuferry::output {
namespace {

constexpr size_t kMostCases = 20;
constexpr size_t kMostVerdicts = 3;

size_t Count(const v1::Comparison& comparison, v1::Outcome outcome) {
  return std::ranges::count(comparison.cases(), outcome, &v1::CaseChange::outcome);
}

bool IsCount(const v1::Difference& difference) {
  return difference.what() == "streams" || difference.what() == "jobs";
}

// Someone who changed the streams or jobs is asking what that did. Empty if they did not.
std::string WhatTheCountsDid(const v1::Comparison& comparison) {
  std::vector<std::string> counts;
  for (const v1::Difference& each : comparison.differences()) {
    if (IsCount(each))
      counts.push_back(fmt::format("{} from {} to {}", each.what(), each.before(), each.after()));
  }
  if (counts.empty() || comparison.cases().empty()) return "";
  const v1::CaseChange& most = *std::ranges::max_element(
      comparison.cases(), {},
      [](const v1::CaseChange& c) { return std::abs(std::log1p(c.change())); });
  return fmt::format("With {}, the largest change in speed is {}, for {}{}.", ListInWords(counts),
                     SignedPercent(most.change()), most.name(),
                     most.outcome() == v1::OUTCOME_SAME ? ", which could be drift" : "");
}

std::vector<Cell> VerdictOf(const v1::Comparison& comparison,
                            const std::vector<MergedChange>& changes) {
  std::vector<Cell> answer;
  const std::string all = Counted(comparison.cases_size(), "case");
  if (const size_t slower = Count(comparison, v1::OUTCOME_SLOWER); slower > 0) {
    answer.emplace_back(fmt::format("Regression in {} of {}; the worst is {} on {}, at {}.", slower,
                                    all, changes[0].typical->name(), GpusInWords(changes[0].gpus),
                                    SignedPercent(changes[0].least)),
                        Colour::kRed);
  }
  if (!comparison.new_failures().empty()) {
    answer.emplace_back(fmt::format("Regression: {} that the earlier run did not have.",
                                    Counted(comparison.new_failures_size(), "failure")),
                        Colour::kRed);
  }
  std::ranges::move(DoubtsOf(comparison), std::back_inserter(answer));
  if (!answer.empty()) return answer;
  std::vector<std::string> news;
  if (const size_t faster = Count(comparison, v1::OUTCOME_FASTER); faster > 0)
    news.push_back(fmt::format("{} faster", faster));
  if (!comparison.new_warnings().empty())
    news.push_back(Counted(comparison.new_warnings_size(), "new warning"));
  if (!comparison.lasting_failures().empty())
    news.push_back(Counted(comparison.lasting_failures_size(), "failure") + " in both runs");
  return {{fmt::format("No regression in {}{}.", all, news.empty() ? "" : "; " + ListInWords(news)),
           comparison.new_warnings().empty() && comparison.lasting_failures().empty()
               ? Colour::kGreen
               : Colour::kYellow}};
}

std::vector<Cell> AnswerOf(const v1::Comparison& comparison,
                           const std::vector<MergedChange>& changes) {
  std::vector<Cell> answer = VerdictOf(comparison, changes);
  if (const std::string counts = WhatTheCountsDid(comparison); !counts.empty()) {
    answer.insert(answer.begin(), counts);
    return answer;
  }
  double named = 0;
  for (const v1::CaseChange& change : comparison.cases()) {
    if (change.outcome() != v1::OUTCOME_SAME &&
        (change.outcome() != v1::OUTCOME_INCONCLUSIVE || comparison.has_hosts_to_settle()))
      named = std::min(named, change.change());
  }
  const auto largest = std::ranges::min_element(comparison.cases(), {}, &v1::CaseChange::change);
  if (largest != comparison.cases().end() && largest->change() <= named - comparison.threshold()) {
    answer.emplace_back(fmt::format("The largest drop, {:.1f}% in {}, could be noise.",
                                    -100 * largest->change(), largest->name()));
  }
  return answer;
}

Section Verdicts(const std::string& heading,
                 const google::protobuf::RepeatedPtrField<v1::Finding>& findings,
                 const LayoutLimits& limits) {
  Section section{heading};
  for (const MergedFinding& merged :
       MergeFindings({findings.pointer_begin(), findings.pointer_end()},
                     /*several_gpus=*/false, !limits.details))
    section.notes.emplace_back(merged.note.text);
  Shorten(limits.Most(kMostVerdicts), section);
  return section;
}

// What changed alike on several GPUs is said once.
Section Machine(const v1::Comparison& comparison) {
  struct Fact {
    std::string what;
    const v1::Difference* first;
    std::set<uint32_t> gpus;
  };
  std::vector<Fact> facts;
  for (const v1::Difference& difference : comparison.differences()) {
    if (IsCount(difference)) continue;
    if (!difference.has_gpu()) {
      facts.push_back({difference.what(), &difference});
      continue;
    }
    const auto same = std::ranges::find_if(facts, [&](const Fact& fact) {
      return fact.what == difference.gpu_fact() &&
             (fact.what == "uuid" || (fact.first->before() == difference.before() &&
                                      fact.first->after() == difference.after()));
    });
    (same == facts.end() ? facts.emplace_back(Fact{difference.gpu_fact(), &difference}) : *same)
        .gpus.insert(difference.gpu());
  }
  Section section{"The machine"};
  for (const auto& [what, first, gpus] : facts) {
    section.notes.emplace_back(what == "uuid" && gpus.size() > 1
                                   ? GpusInWords(gpus) + " are other cards."
                                   : fmt::format("The {}{} changed from {} to {}.", what,
                                                 gpus.empty() ? "" : " of " + GpusInWords(gpus),
                                                 first->before(), first->after()));
  }
  if (facts.empty()) section.notes.emplace_back("Nothing that both runs record about it differs.");
  return section;
}

Section Cases(const v1::Comparison& comparison, const std::vector<MergedChange>& changes) {
  Section section{fmt::format("{} against {}", comparison.after(), comparison.before()),
                  {.columns = {{"case"},
                               {"GPUs"},
                               {"before", Align::kRight},
                               {"after", Align::kRight},
                               {"change in speed", Align::kRight},
                               {"could be", Align::kRight},
                               {"outcome"}}}};
  for (const MergedChange& merged : changes) {
    const v1::CaseChange& change = *merged.typical;
    section.table.rows.push_back(
        {change.name(), GpuRanges(merged.gpus),
         FigureOf(change.name(), change.bytes(), change.before_seconds()),
         FigureOf(change.name(), change.bytes(), change.after_seconds()),
         SignedPercent(change.change()),
         fmt::format("{:+.0f}% to {:+.0f}%", change.change_low() * 100, change.change_high() * 100),
         OutcomeCell(change.outcome(), change.change(), comparison.threshold())});
  }
  return section;
}

}  // namespace

Cell OutcomeCell(v1::Outcome outcome, double change, double threshold) {
  if (outcome == v1::OUTCOME_SLOWER) return {"slower", Colour::kRed};
  if (outcome == v1::OUTCOME_INCONCLUSIVE) return {"not enough to tell", Colour::kYellow};
  if (outcome == v1::OUTCOME_SAME && std::abs(change) >= threshold) return "within noise";
  return {NameOf(outcome), outcome == v1::OUTCOME_FASTER ? Colour::kGreen : Colour::kPlain};
}

Cell VerdictCell(v1::Verdict verdict) {
  if (verdict == v1::VERDICT_UNSPECIFIED) return "";
  return {NameOf(verdict), verdict == v1::VERDICT_PASS   ? Colour::kGreen
                           : verdict == v1::VERDICT_WARN ? Colour::kYellow
                                                         : Colour::kRed};
}

std::vector<MergedChange> MergeChanges(const v1::Comparison& comparison) {
  std::map<std::pair<std::string_view, v1::Outcome>, size_t> places;
  std::vector<std::vector<const v1::CaseChange*>> alike;
  for (const v1::CaseChange& change : comparison.cases()) {
    const auto [place, added] = places.try_emplace({change.name(), change.outcome()}, alike.size());
    (added ? alike.emplace_back() : alike[place->second]).push_back(&change);
  }
  std::vector<MergedChange> merged;
  for (std::vector<const v1::CaseChange*>& changes : alike) {
    std::ranges::stable_sort(changes, {}, &v1::CaseChange::change);
    MergedChange& one = merged.emplace_back(MergedChange{{},
                                                         changes[(changes.size() - 1) / 2],
                                                         changes.front()->change(),
                                                         changes.back()->change()});
    for (const v1::CaseChange* change : changes) one.gpus.insert(change->gpu());
  }
  std::ranges::stable_sort(merged, {}, [](const MergedChange& one) {
    const v1::Outcome outcome = one.typical->outcome();
    const bool loss = outcome == v1::OUTCOME_SLOWER || outcome == v1::OUTCOME_INCONCLUSIVE;
    return std::tuple(outcome != v1::OUTCOME_SLOWER, loss ? one.least : 0,
                      outcome == v1::OUTCOME_SAME);
  });
  return merged;
}

Document DocumentOf(const v1::Comparison& comparison, const LayoutLimits& limits) {
  if (comparison.has_before_split()) return DocumentOfPrograms(comparison);
  const std::vector<MergedChange> changes = MergeChanges(comparison);
  Section cases = Cases(comparison, changes);
  Shorten(limits.Most(kMostCases), cases);
  const bool any_merged = std::ssize(changes) < comparison.cases_size();
  if (any_merged) cases.notes.emplace_back("A row for several GPUs has the median GPU's figures.");
  if (comparison.unmatched_cases() > 0) {
    cases.notes.emplace_back(fmt::format("Left out: {} that only one run has.",
                                         Counted(comparison.unmatched_cases(), "case")));
  }
  Document document{comparison.simulated(),
                    AnswerOf(comparison, changes),
                    {Verdicts("New failures", comparison.new_failure_findings(), limits),
                     Verdicts("New warnings", comparison.new_warning_findings(), limits),
                     Verdicts("In both runs", comparison.lasting_failure_findings(), limits),
                     Machine(comparison), cases},
                    {"every GPU and case"}};
  if (!limits.details) return document;
  if (comparison.doubts_size() > 3)
    document.AddDetail({.heading = "Why it cannot tell",
                        .notes = {comparison.doubts().begin(), comparison.doubts().end()}});
  if (any_merged) {
    std::vector<MergedChange> each;
    for (const v1::CaseChange& change : comparison.cases())
      each.push_back({{change.gpu()}, &change});
    document.AddDetail({"Every GPU", Cases(comparison, each).table});
  }
  return document;
}

}  // namespace gpuferry::output
