#include <algorithm>
#include <cmath>

#include "lib/model/shapes.h"
#include "server/experiments/offload/findings.h"

namespace gpuferry {
namespace {

// One workload at its largest size and most iterations.
Answer IsItWorthIt(const OffloadPoint& point) {
  const v1::Measurement& best = *point.best;
  const bool only_best_wins = point.Wins(&best) && point.Loses(point.plain);
  const std::string plain =
      only_best_wins ? fmt::format(", but {} with {} memory", SpeedInWords(point.plain, point.cpu),
                                   NameOf(point.plain->strategy()))
                     : "";
  Answer answer{{fmt::format("The GPU is {}worth it for {} of {}: counting the copies, it is {} as "
                             "the CPU with {} memory{}.",
                             point.Wins(&best) ? "" : "not ", WorkInWords(best), SizeInWords(best),
                             SpeedInWords(&best, point.cpu), NameOf(best.strategy()), plain)},
                {{"speedup", Speedup(&best, point.cpu)}}};
  if (!only_best_wins && point.resident != nullptr)
    answer.sentences.push_back(ResidentInWords(point));
  return answer;
}

Answer WhenAreTheCopiesPaidFor(const v1::Finding& break_even,
                               const std::vector<OffloadPoint>& points) {
  const OffloadPoint& most = points.back();
  const uint32_t fewest = points.front().results.front().iterations();
  const uint32_t steps = most.best->iterations();
  Answer answer{.values = {{"speedup", Speedup(most.best, most.cpu)}}};
  std::vector<std::string> parts;
  bool paid = false;
  for (const v1::Measurement* m : {most.pinned, most.results.Of(v1::STRATEGY_PAGEABLE)}) {
    if (m == nullptr) continue;
    const std::string memory = NameOf(m->strategy());
    const double from = answer.values[memory + "_iterations"] = ValueOf(break_even, memory);
    paid = paid || !std::isnan(from);
    parts.push_back(
        std::isnan(from)
            ? fmt::format("not within {} with {} memory", Counted(steps, "step"), memory)
            : fmt::format("after {}{} with {} memory", Counted(static_cast<uint64_t>(from), "step"),
                          from == fewest && fewest > 1 ? " or fewer" : "", memory));
  }
  if (parts.empty()) return IsItWorthIt(most);
  answer.sentences = {fmt::format("For {} of {}, the copies are {}.", WorkInWords(*most.best),
                                  SizeInWords(*most.best),
                                  paid ? "paid for " + ListInWords(parts)
                                       : "not paid for within " + Counted(steps, "step")),
                      fmt::format("At {} the GPU is {} as the CPU.", Counted(steps, "step"),
                                  SpeedInWords(most.best, most.cpu))};
  return answer;
}

// Several workloads or types, at each of their sizes.
Answer WhyDoesItLose(const Results& compared) {
  std::vector<const LossReason*> causes;
  std::map<std::string, double> counts;
  size_t cases = 0;
  size_t losses = 0;
  std::string memory;
  for (const Results& series : compared.GroupedBy({"workload", "dtype", "iterations"})) {
    const std::vector<OffloadPoint> sizes = PointsOf(series, "elements");
    for (const OffloadPoint& point : sizes) {
      if (point.plain == nullptr || point.cpu == nullptr) continue;
      ++cases;
      const LossReason* reason = ReasonForLoss(point, sizes.front(), compared);
      if (reason == nullptr) continue;
      if (losses++ == 0) memory = NameOf(point.plain->strategy());
      if (counts[reason->name]++ == 0) causes.push_back(reason);
    }
  }
  if (cases == 0) return {};
  std::ranges::stable_sort(causes, {}, [&](const auto* cause) { return -counts[cause->name]; });
  Answer answer{.values = counts};
  answer.values.insert({{"cases", cases}, {"losses", losses}});
  answer.sentences = {
      losses == 0
          ? fmt::format("Even with its copies, the GPU loses to the CPU in none of {} cases.",
                        cases)
          : fmt::format("With {} memory the GPU loses to the CPU in {} of {} cases, most often "
                        "because of {}.",
                        memory, losses, cases, causes.front()->in_brief)};
  return answer;
}

}  // namespace

Answer AnswerOffload(const GpuOutcome& gpu) {
  const Results compared = WithOneAllocation(gpu.results);
  if (compared.GroupedBy({"workload", "dtype"}).size() > 1) return WhyDoesItLose(compared);
  const std::vector<OffloadPoint> points =
      PointsOf(compared.GroupedBy({"elements", "shape"}).back(), "iterations");
  const OffloadPoint& largest = points.back();
  if (largest.cpu == nullptr || largest.best == nullptr) return {};
  const auto break_even = gpu.All({"break_even_iterations", "no_break_even_iterations"});
  Answer answer = break_even.empty() ? IsItWorthIt(largest)
                                     : WhenAreTheCopiesPaidFor(*break_even.front(), points);
  if (const v1::Finding* fresh = gpu.First("fresh_output"))
    answer.values["fresh_output_seconds"] = ValueOf(*fresh, "seconds");
  return answer;
}

}  // namespace gpuferry
