#include <algorithm>
#include <cmath>

#include "lib/model/shapes.h"
#include "server/experiments/offload/findings.h"
#include "server/experiments/offload/point.h"

namespace gpuferry {
namespace {

// One workload at its largest size and most iterations.
Answer IsItWorthIt(const OffloadPoint& point) {
  const v1::Measurement& best = *point.best;
  const double cpu = point.cpu->median_seconds();
  Answer answer{{fmt::format("The GPU is {}worth it for {} of {}: with its copies ({}) it "
                             "is {} the CPU.",
                             point.Wins(&best) ? "" : "not ", WorkInWords(best), SizeInWords(best),
                             NameOf(best.strategy()), RatioInWords(best.median_seconds(), cpu))},
                {{"speedup", cpu / best.median_seconds()}}};
  if (point.Wins(&best) && point.Loses(point.plain)) {
    answer.sentences.push_back(fmt::format("With {} copies it is {}.",
                                           NameOf(point.plain->strategy()),
                                           TimesInWords(point.plain->median_seconds(), cpu)));
  } else if (point.resident != nullptr) {
    answer.sentences.push_back(fmt::format("On resident data it is {}.",
                                           TimesInWords(point.resident->median_seconds(), cpu)));
  }
  return answer;
}

Answer WhenAreTheCopiesPaidFor(const v1::Finding& break_even,
                               const std::vector<OffloadPoint>& points) {
  const OffloadPoint& most = points.back();
  const uint32_t fewest = points.front().results.front().iterations();
  const uint32_t steps = most.best->iterations();
  Answer answer{.values = {{"speedup", most.cpu->median_seconds() / most.best->median_seconds()}}};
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
  answer.sentences = {
      fmt::format("For {} of {}, the copies are {}.", WorkInWords(*most.best),
                  SizeInWords(*most.best),
                  paid ? "paid for " + ListInWords(parts)
                       : "not paid for within " + Counted(steps, "step")),
      fmt::format("At {} the GPU is {} the CPU.", Counted(steps, "step"),
                  RatioInWords(most.best->median_seconds(), most.cpu->median_seconds()))};
  return answer;
}

// Several workloads or types, at each of their sizes.
Answer WhyDoesItLose(const Results& compared) {
  std::vector<std::pair<const LossReason*, size_t>> causes;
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
      const auto known = std::ranges::find(causes, reason->name,
                                           [](const auto& cause) { return cause.first->name; });
      ++(known == causes.end() ? causes.emplace_back(reason, 0) : *known).second;
    }
  }
  if (cases == 0) return {};
  Answer answer{.values = {{"cases", cases}, {"losses", losses}}};
  std::ranges::stable_sort(causes, std::greater(), [](const auto& cause) { return cause.second; });
  std::vector<std::string> parts;
  for (const auto& [reason, count] : causes) {
    parts.push_back(fmt::format("{} to {}", count, reason->in_brief));
    answer.values[std::string(reason->name)] = static_cast<double>(count);
  }
  answer.sentences = {
      losses == 0
          ? fmt::format("Even with its copies, the GPU loses to the CPU in none of {} cases.",
                        cases)
          : fmt::format("With {} memory the GPU loses {} of {} cases: {}.", memory, losses, cases,
                        ListInWords(parts))};
  return answer;
}

Answer AnswerOneGpu(const GpuOutcome& gpu) {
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

}  // namespace

Answer AnswerOffload(const v1::Run& run) { return AnswerForEachGpu(run, AnswerOneGpu); }

}  // namespace gpuferry
