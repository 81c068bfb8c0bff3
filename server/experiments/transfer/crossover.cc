#include "server/experiments/transfer/crossover.h"

#include <algorithm>

namespace gpuferry {
namespace {

enum class Winner { kPageable, kNeither, kPinned };

struct PinningPair {
  const v1::Measurement* pinned;
  const v1::Measurement* pageable;

  uint64_t bytes() const { return pinned->bytes(); }
  Winner winner() const {
    if (IsClearlyFaster(*pinned, *pageable)) return Winner::kPinned;
    return IsClearlyFaster(*pageable, *pinned) ? Winner::kPageable : Winner::kNeither;
  }
};

// By ascending size.
std::vector<PinningPair> PairsOf(const Results& series) {
  std::vector<PinningPair> pairs;
  for (const Results& size : series.GroupedBy({"bytes"})) {
    const PinningPair pair{
        size.First([](const v1::Measurement& m) { return m.memory() == v1::MEMORY_PINNED; }),
        size.First([](const v1::Measurement& m) { return m.memory() == v1::MEMORY_PAGEABLE; })};
    if (pair.pinned != nullptr && pair.pageable != nullptr) pairs.push_back(pair);
  }
  return pairs;
}

// The runs of sizes that `winner` takes, such as "5 kB to 15 kB and 30 kB".
std::string SizesWonBy(const std::vector<PinningPair>& pairs, Winner winner) {
  std::vector<std::string> runs;
  for (size_t first = 0; first < pairs.size(); ++first) {
    if (pairs[first].winner() != winner) continue;
    size_t last = first;
    while (last + 1 < pairs.size() && pairs[last + 1].winner() == winner) ++last;
    runs.push_back(FormatBytes(pairs[first].bytes()) +
                   (last > first ? " to " + FormatBytes(pairs[last].bytes()) : ""));
    first = last;
  }
  return ListInWords(runs);
}

std::string CallsInWords(const v1::Measurement& m) {
  if (m.call() == v1::CALL_BLOCKING)
    return fmt::format("blocking copies {} back to back", DirectionInWords(m));
  return fmt::format(m.call() == v1::CALL_ASYNC
                         ? fmt::runtime("asynchronous copies {}")
                         : fmt::runtime("copies {} that are each waited for"),
                     DirectionInWords(m));
}

void ExplainCrossover(const std::vector<PinningPair>& pairs, Findings& findings) {
  size_t from = pairs.size();
  while (from > 0 && pairs[from - 1].winner() == Winner::kPinned) --from;
  std::string message = fmt::format("With {}, ", CallsInWords(*pairs[0].pinned));
  if (from == pairs.size()) {
    message += fmt::format("there is no size up to {} from which pinned memory always wins",
                           FormatBytes(pairs.back().bytes()));
  } else {
    message += fmt::format("pinned memory always wins from {}{}", FormatBytes(pairs[from].bytes()),
                           from == 0 ? " or less" : "");
  }
  if (const std::string sizes = SizesWonBy(pairs, Winner::kNeither); !sizes.empty())
    message += "; the two tie at " + sizes;
  if (const std::string sizes = SizesWonBy(pairs, Winner::kPageable); !sizes.empty())
    message += "; pageable wins at " + sizes;
  FindingBuilder finding =
      findings.Add(from == pairs.size() ? "no_crossover" : "crossover", message + ".");
  finding.Subject(*pairs[0].pinned, {"direction", "call"});
  if (from < pairs.size()) finding.Value("bytes", pairs[from].bytes());
}

void ExplainGain(const PinningPair& largest, Findings& findings) {
  const auto& [pinned, pageable] = largest;
  std::string advice;
  if (pinned->direction() == v1::DIRECTION_H2D) {
    advice = largest.winner() == Winner::kPinned
                 ? "Allocate buffers that are copied often with cudaHostAlloc, once."
                 : "At this size, pinning pays only if copies must overlap other work.";
  }
  findings
      .Add("pinning_gain",
           fmt::format("For {} {}, pinned memory is {} pageable ({} against {}).",
                       FormatBytes(largest.bytes()), DirectionInWords(*pinned),
                       RatioInWords(pinned->median_seconds(), pageable->median_seconds()),
                       RateOf(*pinned), RateOf(*pageable)))
      .Advise(advice)
      .Subject(*pinned, {"direction"})
      .Value("speedup", pageable->median_seconds() / pinned->median_seconds())
      .Value("bytes", largest.bytes());
}

// How much of pageable memory's lead at the smallest size is real.
void ExplainEarlyReturn(const PinningPair& blocking, const PinningPair& waited,
                        Findings& findings) {
  const auto share_of_lead = [](const PinningPair& pair) {
    return std::max(0.0, pair.pinned->median_seconds() - pair.pageable->median_seconds());
  };
  std::string verdict = "its lead is not clear once it is waited for";
  if (blocking.winner() != Winner::kPageable) {
    verdict = "it has no clear lead to explain";
  } else if (waited.winner() == Winner::kPageable) {
    verdict = fmt::format("{} of its lead is real",
                          Percent(std::min(1.0, share_of_lead(waited) / share_of_lead(blocking))));
  } else if (IsClearlyFaster(*blocking.pageable, *waited.pageable)) {
    verdict = "its lead comes from returning before the data has arrived";
  }
  findings
      .Add("early_return", fmt::format("A pageable copy of {} takes {} back to back and {} when "
                                       "waited for, against {} pinned: {}.",
                                       FormatBytes(blocking.bytes()), TimeOf(*blocking.pageable),
                                       TimeOf(*waited.pageable), TimeOf(*waited.pinned), verdict))
      .Value("blocking_seconds", blocking.pageable->median_seconds())
      .Value("waited_seconds", waited.pageable->median_seconds());
}

void ExplainAsync(const PinningPair& blocking, const PinningPair& async, Findings& findings) {
  std::string_view penalty = DifferWithinNoise(*async.pinned, *async.pageable) ? "no clear" : "no";
  if (async.winner() == Winner::kPageable) penalty = "a";
  findings
      .Add("async_small_copies",
           fmt::format("Queued on a stream, a pinned copy of {} takes {} instead of {}, against {} "
                       "pageable, so pinned memory has {} penalty for small copies.",
                       FormatBytes(async.bytes()), TimeOf(*async.pinned), TimeOf(*blocking.pinned),
                       TimeOf(*async.pageable), penalty))
      .Advise(IsClearlyFaster(*async.pinned, *blocking.pinned)
                  ? "Queue small copies with cudaMemcpyAsync, and wait once."
                  : "")
      .Subject(*async.pinned, {"direction"})
      .Value("async_seconds", async.pinned->median_seconds())
      .Value("blocking_seconds", blocking.pinned->median_seconds());
}

}  // namespace

void ExplainPinning(const Results& results, Findings& findings) {
  constexpr uint64_t kSmall = 64 * kKiB;
  const Results plain = results.Where(
      [](const v1::Measurement& m) { return !m.duplex() && m.engine() == v1::ENGINE_COPY; });
  for (const Results& one_way : plain.GroupedBy({"direction"})) {
    std::map<v1::Call, PinningPair> smallest;
    for (const Results& series : one_way.GroupedBy({"call"})) {
      const std::vector<PinningPair> pairs = PairsOf(series);
      if (pairs.empty()) continue;
      if (smallest.empty()) ExplainGain(pairs.back(), findings);
      if (pairs.size() > 1) ExplainCrossover(pairs, findings);
      smallest[series.front().call()] = pairs.front();
    }
    if (!smallest.contains(v1::CALL_BLOCKING) || smallest[v1::CALL_BLOCKING].bytes() > kSmall)
      continue;
    if (smallest.contains(v1::CALL_WAITED) && one_way.front().direction() == v1::DIRECTION_H2D) {
      ExplainEarlyReturn(smallest[v1::CALL_BLOCKING], smallest[v1::CALL_WAITED], findings);
    }
    if (smallest.contains(v1::CALL_ASYNC))
      ExplainAsync(smallest[v1::CALL_BLOCKING], smallest[v1::CALL_ASYNC], findings);
  }
}

}  // namespace gpuferry
