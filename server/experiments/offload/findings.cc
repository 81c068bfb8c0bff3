#include "server/experiments/offload/findings.h"

#include <algorithm>

#include "lib/model/shapes.h"
#include "server/experiments/offload/calls.h"

namespace gpuferry {
namespace {

void ExplainWorth(const OffloadPoint& point, Findings& findings) {
  const v1::Measurement& best = *point.best;
  const bool worth = point.Wins(&best);
  findings
      .Add(worth ? "gpu_worth_it" : "gpu_not_worth_it",
           "For {} of {}{}, the GPU with its copies ({}, {}) is {} as the CPU on {} ({}){}.{}",
           WorkInWords(best), SizeInWords(best),
           best.iterations() > 1 ? " and " + Counted(best.iterations(), "iteration") : "",
           NameOf(best.strategy()), TimeOf(best), SpeedInWords(&best, point.cpu),
           Counted(point.cpu->threads(), "thread"), TimeOf(*point.cpu),
           DifferWithinNoise(&best, point.cpu) ? ", which is within the noise" : "",
           point.resident ? " " + ResidentInWords(point) : "")
      .AdviseIf(!worth && point.Wins(point.resident),
                "Use the GPU only if the data can stay there between operations.")
      .Subject(best, {"workload", "dtype", "elements", "iterations", "strategy"})
      .Value("speedup", Speedup(&best, point.cpu));
}

void ExplainTime(const OffloadPoint& point, Findings& findings) {
  if (point.resident == nullptr || point.plain == nullptr) return;
  const double total = point.plain->median_seconds();
  const double kernel = std::min(total, point.resident->median_seconds());
  const bool split = point.pinned != nullptr && point.plain->strategy() == v1::STRATEGY_PAGEABLE;
  const double link =
      (split ? std::clamp(point.pinned->median_seconds(), kernel, total) : total) - kernel;
  std::vector<std::string> parts = {
      (kernel < total / 100 ? "under 1%" : Percent(kernel / total)) + " is the kernel",
      Percent(link / total) + " is moving the data"};
  if (split) parts.push_back(Percent(1 - (kernel + link) / total) + " is what pinning would save");
  findings
      .Add("time_breakdown", "Of the {} that {} takes with {} memory, {}.", TimeOf(*point.plain),
           WorkInWords(*point.plain), NameOf(point.plain->strategy()), ListInWords(parts))
      .Subject(*point.plain, {"workload", "dtype", "elements"})
      .Value("kernel_seconds", kernel)
      .Value("link_seconds", link)
      .Value("total_seconds", total);
}

// From where along `points` each GPU strategy stays ahead of the CPU.
void ExplainBreakEven(const std::vector<OffloadPoint>& points, bool by_size, Findings& findings) {
  const auto amount = [&](size_t i) {
    return by_size ? points[i].elements() : points[i].results.front().iterations();
  };
  const auto in_words = [&](size_t i) {
    return fmt::format("{} {}{}", FormatCount(amount(i)), by_size ? "element" : "iteration",
                       amount(i) == 1 ? "" : "s");
  };
  std::vector<std::string> wins;
  std::vector<std::string> losses;
  std::map<std::string, uint64_t> values;
  for (const v1::Measurement* gpu : points.back().results.Except(IsCpu)) {
    if (!by_size && gpu->strategy() == v1::STRATEGY_RESIDENT) continue;
    const std::string strategy = NameOf(gpu->strategy());
    size_t from = points.size();
    while (from > 0 && points[from - 1].Wins(points[from - 1].results.Of(gpu->strategy()))) --from;
    if (from == points.size()) {
      losses.push_back(strategy);
      continue;
    }
    wins.push_back(fmt::format("from {}{} ({})", in_words(from),
                               from == 0 && amount(0) > 1 ? " or fewer" : "", strategy));
    values[strategy] = amount(from);
  }
  if (wins.empty() && losses.empty()) return;
  std::string result = wins.empty() ? "" : "the GPU beats the CPU " + ListInWords(wins);
  if (!losses.empty())
    result += fmt::format("{}{} {} still not clearly faster at {}", wins.empty() ? "" : "; ",
                          ListInWords(losses), losses.size() == 1 ? "is" : "are",
                          in_words(points.size() - 1));
  // The message names the other axis, since another finding may be about another point on it.
  const v1::Measurement& last = points.back().results.front();
  FindingBuilder finding = findings.Add(
      fmt::format("{}break_even_{}", wins.empty() ? "no_" : "", by_size ? "size" : "iterations"),
      "For {} {}, {}.", WorkInWords(last),
      by_size ? "and " + Counted(last.iterations(), "iteration") : "of " + SizeInWords(last),
      result);
  finding.Subject(last, {"workload", "dtype"});
  for (const auto& [strategy, from] : values) finding.Value(strategy, from);
}

// One finding for each range of sizes that loses for the same reason.
void ExplainLosses(const std::vector<OffloadPoint>& sizes, const Results& all, Findings& findings) {
  const auto cause_at = [&](size_t i) { return ReasonForLoss(sizes[i], sizes.front(), all); };
  for (size_t first = 0; first < sizes.size(); ++first) {
    const LossReason* cause = cause_at(first);
    if (cause == nullptr) continue;
    size_t last = first;
    while (last + 1 < sizes.size() && cause_at(last + 1) == cause) ++last;
    const v1::Measurement& loser = *sizes[last].plain;
    const uint64_t from = sizes[first].elements();
    findings
        .Add("gpu_loses",
             "For {} with {} memory, the GPU loses at {}{} elements ({} against {}) because {}.",
             WorkInWords(loser), NameOf(loser.strategy()),
             from != loser.elements() ? FormatCount(from) + " to " : "",
             FormatCount(loser.elements()), TimeOf(loser), TimeOf(*sizes[last].cpu), cause->words)
        .Advise(fmt::format("Stay on the CPU, or {}.", cause->advice))
        .Subject(loser, {"workload", "dtype"})
        .Subject("cause", cause->name)
        .Value("first_elements", from)
        .Value("last_elements", loser.elements());
    first = last;
  }
}

void ExplainCopyEachStep(const OffloadPoint& point, Findings& findings) {
  const v1::Measurement* each = point.results.Of(v1::STRATEGY_COPY_EACH_STEP);
  if (each == nullptr || point.pinned == nullptr || each->iterations() < 2) return;
  findings
      .Add("copy_each_step", "Copying on every one of {} steps takes {}, {} as copying once ({}).",
           each->iterations(), TimeOf(*each), SpeedInWords(each, point.pinned),
           TimeOf(*point.pinned))
      .AdviseIf(IsClearlyFaster(point.pinned, each), "Keep the data on the device between steps.")
      .Subject(*each, {"workload", "dtype"})
      .Value("slowdown", Speedup(point.pinned, each));
}

void ExplainAllocation(const Results& results, Findings& findings) {
  const v1::Measurement* worst = nullptr;
  const v1::Measurement* once = nullptr;
  for (const Results& alike : results.Except(IsCpu).GroupedBy(
           {"workload", "dtype", "elements", "shape", "iterations", "strategy"})) {
    const std::pair pair(alike.Of(v1::ALLOCATION_ONCE), alike.Of(v1::ALLOCATION_EACH_CALL));
    if (Speedup(pair.first, pair.second) > (worst == nullptr ? 0 : Speedup(once, worst)))
      std::tie(once, worst) = pair;
  }
  if (worst == nullptr) return;
  const bool hurts = IsClearlyFaster(once, worst);
  findings
      .Add("allocation_cost",
           "Allocating the output on each call {} for {} {} of {}: {} instead of {}.",
           hurts ? "hurts most" : "has no clear cost. It is slowest", NameOf(worst->strategy()),
           WorkInWords(*worst), SizeInWords(*worst), TimeOf(*worst), TimeOf(*once))
      .AdviseIf(hurts, "Allocate device buffers once, and reuse them.")
      .Value("slowdown", Speedup(once, worst));
}

// At the last size and the most iterations, against the same calls with their output reused.
void ExplainFreshOutput(const Results& results, Findings& findings) {
  const Results last =
      results.Like(results.back(), {"workload", "dtype", "elements", "shape", "iterations"});
  for (const Results& cases : last.GroupedBy({"allocation"})) {
    const OffloadPoint fresh(cases);
    if (!IsFresh(cases.front().allocation()) || fresh.plain == nullptr) continue;
    const v1::Measurement& plain = *fresh.plain;
    const v1::Measurement* reused = last.Of(v1::ALLOCATION_ONCE, plain.strategy());
    std::string others = reused == nullptr ? "" : " instead of " + TimeOf(*reused);
    if (fresh.cpu != nullptr)
      others += fmt::format(", and {} on {}", TimeOf(*fresh.cpu),
                            Counted(fresh.cpu->threads(), "CPU thread"));
    const bool huge = plain.allocation() == v1::ALLOCATION_FRESH_HUGE;
    findings
        .Add("fresh_output", "With its output in fresh {}, {} takes {} with {} copies{}.",
             huge ? "huge pages, as from NumPy" : "pages, as from malloc", WorkInWords(plain),
             TimeOf(plain), NameOf(plain.strategy()), others)
        .AdviseIf(IsClearlyFaster(reused, &plain), "Receive into one array that you keep.")
        .Subject(plain, {"workload", "dtype", "elements", "strategy", "allocation"})
        .Value("seconds", plain.median_seconds())
        .Value("slowdown", Speedup(reused, &plain));
  }
}

}  // namespace

void ExplainOffload(const Evidence& evidence, Findings& findings) {
  const Results results = evidence.results();
  if (results.empty()) return;
  const Results compared = WithOneAllocation(results);
  for (const Results& series : compared.GroupedBy({"workload", "dtype"})) {
    // Sizes are compared at the fewest iterations, and iterations at the largest size.
    const auto sizes = PointsOf(series.Like(series.front(), {"iterations"}), "elements");
    const auto steps = PointsOf(series.Like(series.back(), {"elements", "shape"}), "iterations");
    const OffloadPoint& largest = steps.back();
    if (largest.cpu != nullptr) {
      if (largest.best != nullptr) ExplainWorth(largest, findings);
      if (sizes.size() > 1) ExplainBreakEven(sizes, true, findings);
      if (steps.size() > 1) ExplainBreakEven(steps, false, findings);
    }
    ExplainTime(steps.front(), findings);
    // Where more iterations turn a loss into a win, the break-even finding already explains it.
    if (steps.size() == 1 || !largest.Wins(largest.plain)) ExplainLosses(sizes, compared, findings);
    ExplainCopyEachStep(largest, findings);
  }
  ExplainFreshOutput(results, findings);
  ExplainAllocation(results, findings);
}

}  // namespace gpuferry
