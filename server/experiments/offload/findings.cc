#include "server/experiments/offload/findings.h"

#include <algorithm>

#include "lib/model/shapes.h"
#include "server/experiments/offload/point.h"

namespace gpuferry {
namespace {

std::string CpuInWords(const v1::Measurement& m) {
  return fmt::format("the CPU on {}", Counted(m.threads(), "thread"));
}

void ExplainWorth(const OffloadPoint& point, Findings& findings) {
  const v1::Measurement& best = *point.best;
  std::string message =
      fmt::format("For {} of {}{}, the GPU with its copies ({}, {}) is {} {} ({})",
                  WorkInWords(best), SizeInWords(best),
                  best.iterations() > 1 ? " and " + Counted(best.iterations(), "iteration") : "",
                  NameOf(best.strategy()), TimeOf(best),
                  RatioInWords(best.median_seconds(), point.cpu->median_seconds()),
                  CpuInWords(*point.cpu), TimeOf(*point.cpu));
  if (DifferWithinNoise(best, *point.cpu)) message += ", which is within the noise";
  if (point.resident != nullptr)
    message +=
        fmt::format("; on resident data it is {} the CPU",
                    RatioInWords(point.resident->median_seconds(), point.cpu->median_seconds()));
  const bool worth = point.Wins(&best);
  findings.Add(worth ? "gpu_worth_it" : "gpu_not_worth_it", message + ".")
      .Advise(!worth && point.Wins(point.resident)
                  ? "Use the GPU only if the data can stay there between operations."
                  : "")
      .Subject(best, {"workload", "dtype", "elements", "iterations", "strategy"})
      .Value("speedup", point.cpu->median_seconds() / best.median_seconds());
}

void ExplainTime(const OffloadPoint& point, Findings& findings) {
  if (point.resident == nullptr || point.plain == nullptr) return;
  const double total = point.plain->median_seconds();
  const double kernel = std::min(total, point.resident->median_seconds());
  const bool split = point.pinned != nullptr && point.plain->strategy() == v1::STRATEGY_PAGEABLE;
  const double link =
      (split ? std::clamp(point.pinned->median_seconds(), kernel, total) : total) - kernel;
  findings
      .Add(
          "time_breakdown",
          fmt::format(
              "Of the {} that {} takes with {} memory, {} is the kernel{} {} is moving the data{}.",
              TimeOf(*point.plain), WorkInWords(*point.plain), NameOf(point.plain->strategy()),
              kernel < total / 100 ? "under 1%" : Percent(kernel / total), split ? "," : " and",
              Percent(link / total),
              split ? fmt::format(" and {} is what pinning would save",
                                  Percent(1 - (kernel + link) / total))
                    : ""))
      .Subject(*point.plain, {"workload", "dtype", "elements"})
      .Value("kernel_seconds", kernel)
      .Value("link_seconds", link)
      .Value("total_seconds", total);
}

// From where along `points` each GPU strategy stays ahead of the CPU.
void ExplainBreakEven(const std::vector<OffloadPoint>& points, bool by_size, Findings& findings) {
  const auto amount = [&](const OffloadPoint& point) {
    return by_size ? point.elements() : point.results.front().iterations();
  };
  const std::string unit = by_size ? "element" : "iteration";
  const auto in_words = [&](const OffloadPoint& point) {
    return fmt::format("{} {}{}", FormatCount(amount(point)), unit, amount(point) == 1 ? "" : "s");
  };
  std::vector<std::string> wins;
  std::vector<std::string> losses;
  std::map<std::string, uint64_t> values;
  for (const v1::Measurement* other : points.back().results) {
    if (IsCpu(*other) || (!by_size && other->strategy() == v1::STRATEGY_RESIDENT)) continue;
    size_t from = points.size();
    while (from > 0 && points[from - 1].Wins(points[from - 1].results.Of(other->strategy())))
      --from;
    if (from == points.size()) {
      losses.push_back(NameOf(other->strategy()));
    } else {
      wins.push_back(fmt::format("from {}{} ({})", in_words(points[from]),
                                 from == 0 && amount(points[0]) > 1 ? " or fewer" : "",
                                 NameOf(other->strategy())));
      values[NameOf(other->strategy())] = amount(points[from]);
    }
  }
  if (wins.empty() && losses.empty()) return;
  const v1::Measurement& last = points.back().results.front();
  // The other axis is named, since another finding may be about another point on it.
  std::string message = by_size
                            ? fmt::format("For {} and {}, ", WorkInWords(last),
                                          Counted(last.iterations(), "iteration"))
                            : fmt::format("For {} of {}, ", WorkInWords(last), SizeInWords(last));
  if (!wins.empty())
    message +=
        fmt::format("the GPU beats the CPU {}{}", ListInWords(wins), losses.empty() ? "" : "; ");
  if (!losses.empty())
    message += fmt::format("{} {} not clearly win by {}", ListInWords(losses),
                           losses.size() == 1 ? "does" : "do", in_words(points.back()));
  FindingBuilder finding = findings.Add(
      fmt::format("{}break_even_{}", wins.empty() ? "no_" : "", by_size ? "size" : "iterations"),
      message + ".");
  finding.Subject(last, {"workload", "dtype"});
  for (const auto& [strategy, from] : values) finding.Value(strategy, from);
}

// One finding for each run of sizes that loses for the same reason.
void ExplainLosses(const std::vector<OffloadPoint>& sizes, const Results& all, Findings& findings) {
  const auto cause_at = [&](size_t i) { return ReasonForLoss(sizes[i], sizes.front(), all); };
  for (size_t first = 0; first < sizes.size(); ++first) {
    const LossReason* cause = cause_at(first);
    if (cause == nullptr) continue;
    size_t last = first;
    while (last + 1 < sizes.size() && cause_at(last + 1) == cause) ++last;
    const v1::Measurement& loser = *sizes[last].plain;
    findings
        .Add(
            "gpu_loses",
            fmt::format(
                "For {} with {} memory, the GPU loses at {}{} elements ({} against {}) because {}.",
                WorkInWords(loser), NameOf(loser.strategy()),
                sizes[first].elements() != loser.elements()
                    ? FormatCount(sizes[first].elements()) + " to "
                    : "",
                FormatCount(loser.elements()), TimeOf(loser), TimeOf(*sizes[last].cpu),
                cause->words))
        .Advise(fmt::format("Stay on the CPU, or {}.", cause->advice))
        .Subject(loser, {"workload", "dtype"})
        .Subject("cause", std::string(cause->name))
        .Value("first_elements", sizes[first].elements())
        .Value("last_elements", loser.elements());
    first = last;
  }
}

void ExplainCopyEachStep(const OffloadPoint& point, Findings& findings) {
  const v1::Measurement* each = point.results.Of(v1::STRATEGY_COPY_EACH_STEP);
  if (each == nullptr || point.pinned == nullptr || each->iterations() < 2) return;
  findings
      .Add("copy_each_step",
           fmt::format("Copying on every one of {} steps takes {}, {} copying once ({}).",
                       each->iterations(), TimeOf(*each),
                       RatioInWords(each->median_seconds(), point.pinned->median_seconds()),
                       TimeOf(*point.pinned)))
      .Advise(IsClearlyFaster(*point.pinned, *each) ? "Keep the data on the device between steps."
                                                    : "")
      .Subject(*each, {"workload", "dtype"})
      .Value("slowdown", each->median_seconds() / point.pinned->median_seconds());
}

void ExplainAllocation(const Results& results, Findings& findings) {
  const v1::Measurement* worst = nullptr;
  const v1::Measurement* its_twin = nullptr;
  double slowdown = 0;
  for (const Results& pair :
       results.Where([](const v1::Measurement& m) { return !IsCpu(m) && !IsFresh(m.allocation()); })
           .GroupedBy({"workload", "dtype", "elements", "shape", "iterations", "strategy"})) {
    const v1::Measurement* each = pair.First(
        [](const v1::Measurement& m) { return m.allocation() == v1::ALLOCATION_EACH_CALL; });
    if (pair.size() != 2 || each == nullptr) continue;
    const v1::Measurement& once = each == &pair.front() ? pair.back() : pair.front();
    if (const double ratio = each->median_seconds() / once.median_seconds(); ratio > slowdown)
      std::tie(worst, its_twin, slowdown) = std::tuple(each, &once, ratio);
  }
  if (worst == nullptr) return;
  const bool hurts = IsClearlyFaster(*its_twin, *worst);
  findings
      .Add("allocation_cost",
           fmt::format("Allocating the output on each call {} for {} {} of {}: {} instead of {}.",
                       hurts ? "hurts most" : "has no clear cost even at its worst,",
                       NameOf(worst->strategy()), WorkInWords(*worst), SizeInWords(*worst),
                       TimeOf(*worst), TimeOf(*its_twin)))
      .Advise(hurts ? "Allocate device buffers once, and reuse them." : "")
      .Value("slowdown", slowdown);
}

// At the last size and the most iterations, against the same calls with their output reused.
void ExplainFreshOutput(const Results& results, Findings& findings) {
  const Results last =
      results.GroupedBy({"workload", "dtype", "elements", "shape", "iterations"}).back();
  const OffloadPoint reused(
      last.Where([](const v1::Measurement& m) { return m.allocation() == v1::ALLOCATION_ONCE; }));
  for (const Results& cases : last.GroupedBy({"allocation"})) {
    const OffloadPoint fresh(cases);
    if (!IsFresh(cases.front().allocation()) || fresh.plain == nullptr) continue;
    const v1::Measurement& plain = *fresh.plain;
    const v1::Measurement* before = reused.results.Of(plain.strategy());
    std::string message =
        fmt::format("With its output in fresh {}, {} takes {} with {} copies",
                    plain.allocation() == v1::ALLOCATION_FRESH ? "pages, as from malloc"
                                                               : "huge pages, as from NumPy",
                    WorkInWords(plain), TimeOf(plain), NameOf(plain.strategy()));
    if (before != nullptr) message += " instead of " + TimeOf(*before);
    if (fresh.cpu != nullptr)
      message += fmt::format(", and {} on {}", TimeOf(*fresh.cpu),
                             Counted(fresh.cpu->threads(), "CPU thread"));
    FindingBuilder finding = findings.Add("fresh_output", message + ".");
    finding.Subject(plain, {"workload", "dtype", "elements", "strategy", "allocation"})
        .Value("seconds", plain.median_seconds());
    if (before == nullptr) continue;
    finding.Value("slowdown", plain.median_seconds() / before->median_seconds());
    if (IsClearlyFaster(*before, plain)) finding.Advise("Receive into one array that you keep.");
  }
}

}  // namespace

void ExplainOffload(const Evidence& evidence, Findings& findings) {
  const Results results = evidence.results();
  if (results.empty()) return;
  const Results compared = WithOneAllocation(results);
  for (const Results& series : compared.GroupedBy({"workload", "dtype"})) {
    // Sizes are compared at the fewest iterations, and iterations at the largest size.
    const std::vector<OffloadPoint> sizes = PointsOf(series.Where([&](const v1::Measurement& m) {
      return m.iterations() == series.front().iterations();
    }),
                                                     "elements");
    const std::vector<OffloadPoint> steps = PointsOf(series.Where([&](const v1::Measurement& m) {
      return m.elements() == series.back().elements() && m.shape() == series.back().shape();
    }),
                                                     "iterations");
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
