#include <algorithm>

#include "lib/model/run.h"
#include "server/experiments/transfer/findings.h"

namespace gpuferry {
namespace {

enum class Winner { kPageable, kNeither, kPinned };

struct PinningPair {
  const v1::Measurement* pinned;
  const v1::Measurement* pageable;

  uint64_t bytes() const { return pinned->bytes(); }
  double pageable_lead() const { return pinned->median_seconds() - pageable->median_seconds(); }
  Winner winner() const {
    if (IsClearlyFaster(pinned, pageable)) return Winner::kPinned;
    return IsClearlyFaster(pageable, pinned) ? Winner::kPageable : Winner::kNeither;
  }
};

// The ranges of sizes at which `winner` wins, such as "5 kB to 15 kB and 30 kB".
std::string SizesWonBy(const std::vector<PinningPair>& pairs, Winner winner) {
  std::vector<std::string> ranges;
  for (size_t first = 0; first < pairs.size(); ++first) {
    if (pairs[first].winner() != winner) continue;
    size_t last = first;
    while (last + 1 < pairs.size() && pairs[last + 1].winner() == winner) ++last;
    ranges.push_back(FormatBytes(pairs[first].bytes()) +
                     (last > first ? " to " + FormatBytes(pairs[last].bytes()) : ""));
    first = last;
  }
  return ListInWords(ranges);
}

void ExplainCrossover(const std::vector<PinningPair>& pairs, Findings& findings) {
  size_t from = pairs.size();
  while (from > 0 && pairs[from - 1].winner() == Winner::kPinned) --from;
  const bool crosses = from < pairs.size();
  std::string result = "is not faster at " + FormatBytes(pairs.back().bytes());
  if (crosses) result = "is faster from " + FormatBytes(pairs[from].bytes());
  if (from == 0) result = "is faster at every size measured";
  if (const std::string sizes = SizesWonBy(pairs, Winner::kNeither); !sizes.empty())
    result += ". The two tie at " + sizes;
  if (const std::string sizes = SizesWonBy(pairs, Winner::kPageable); !sizes.empty())
    result += ". Pageable is faster at " + sizes;
  const v1::Measurement& copy = *pairs[0].pinned;
  findings
      .Add(crosses ? "crossover" : "no_crossover", "With {} copies {}{}, pinned memory {}.",
           copy.call() == v1::CALL_BLOCKING ? "blocking" : "asynchronous", DirectionInWords(copy),
           copy.call() == v1::CALL_WAITED ? " and a wait after each" : "", result)
      .Subject(copy, {"direction", "call"})
      .Value("bytes", crosses ? static_cast<double>(pairs[from].bytes()) : NAN);
}

void ExplainGain(const PinningPair& largest, Findings& findings) {
  const auto& [pinned, pageable] = largest;
  findings
      .Add("pinning_gain", "For {} {}, pinned memory is {} as pageable ({} against {}).",
           FormatBytes(largest.bytes()), DirectionInWords(*pinned), SpeedInWords(pinned, pageable),
           RateOf(*pinned), RateOf(*pageable))
      .AdviseIf(pinned->direction() == v1::DIRECTION_H2D,
                largest.winner() == Winner::kPinned
                    ? "Allocate buffers that are copied often with cudaHostAlloc, once."
                    : "At this size, pinning pays only if copies must overlap other work.")
      .Subject(*pinned, {"direction"})
      .Value("speedup", Speedup(pinned, pageable))
      .Value("bytes", largest.bytes());
}

// A small pageable copy can seem fast because its call returns before the data has arrived.
void ExplainEarlyReturn(const PinningPair& blocking, const PinningPair& waited,
                        Findings& findings) {
  std::string verdict = "With the wait, pageable is not clearly faster";
  if (blocking.winner() != Winner::kPageable) {
    verdict = "Even without the wait, pageable is not clearly faster";
  } else if (waited.winner() == Winner::kPageable) {
    verdict =
        fmt::format("With the wait, pageable keeps {} of its lead",
                    Percent(std::min(1.0, waited.pageable_lead() / blocking.pageable_lead())));
  } else if (IsClearlyFaster(blocking.pageable, waited.pageable)) {
    verdict = "Pageable only seems faster, by returning before the data has arrived";
  }
  findings
      .Add("early_return",
           "A pageable copy of {} takes {}, or {} with a wait for it, against {} pinned. {}.",
           FormatBytes(blocking.bytes()), TimeOf(*blocking.pageable), TimeOf(*waited.pageable),
           TimeOf(*waited.pinned), verdict)
      .Value("blocking_seconds", blocking.pageable->median_seconds())
      .Value("waited_seconds", waited.pageable->median_seconds());
}

void ExplainAsync(const PinningPair& blocking, const PinningPair& async, Findings& findings) {
  std::string_view penalty = DifferWithinNoise(async.pinned, async.pageable) ? "no clear" : "no";
  if (async.winner() == Winner::kPageable) penalty = "a";
  findings
      .Add(
          "async_small_copies",
          "A pinned copy of {} takes {} on a stream, and {} blocking. A pageable one takes {} on a "
          "stream, so there pinned memory has {} penalty for small copies.",
          FormatBytes(async.bytes()), TimeOf(*async.pinned), TimeOf(*blocking.pinned),
          TimeOf(*async.pageable), penalty)
      .AdviseIf(IsClearlyFaster(async.pinned, blocking.pinned),
                "Queue small copies with cudaMemcpyAsync, and wait once.")
      .Subject(*async.pinned, {"direction"})
      .Value("async_seconds", async.pinned->median_seconds())
      .Value("blocking_seconds", blocking.pinned->median_seconds());
}

}  // namespace

void ExplainPinning(const Results& results, Findings& findings) {
  constexpr uint64_t kSmall = 64 * kKiB;
  for (const Results& one_way : results.With(v1::ENGINE_COPY).GroupedBy({"direction"})) {
    std::map<v1::Call, PinningPair> smallest;
    for (const Results& series : one_way.GroupedBy({"call"})) {
      std::vector<PinningPair> pairs;
      for (const Results& size : series.GroupedBy({"bytes"})) {
        const PinningPair pair{size.Of(v1::MEMORY_PINNED), size.Of(v1::MEMORY_PAGEABLE)};
        if (pair.pinned != nullptr && pair.pageable != nullptr) pairs.push_back(pair);
      }
      if (pairs.empty()) continue;
      if (smallest.empty()) ExplainGain(pairs.back(), findings);
      if (pairs.size() > 1) ExplainCrossover(pairs, findings);
      smallest[series.front().call()] = pairs.front();
    }
    if (!smallest.contains(v1::CALL_BLOCKING) || smallest[v1::CALL_BLOCKING].bytes() > kSmall)
      continue;
    if (smallest.contains(v1::CALL_WAITED) && one_way.front().direction() == v1::DIRECTION_H2D)
      ExplainEarlyReturn(smallest[v1::CALL_BLOCKING], smallest[v1::CALL_WAITED], findings);
    if (smallest.contains(v1::CALL_ASYNC))
      ExplainAsync(smallest[v1::CALL_BLOCKING], smallest[v1::CALL_ASYNC], findings);
  }
}

// In the first direction that has both kinds of memory.
void AnswerPinning(const GpuOutcome& gpu, Answer& answer) {
  const v1::Finding* gain = gpu.First("pinning_gain");
  if (gain == nullptr) return;
  // From this size on, pinned memory is faster with every kind of call.
  double from = 0;
  for (const v1::Finding* each : gpu.All({"crossover", "no_crossover"})) {
    if (SubjectOf(*each, "direction") != SubjectOf(*gain, "direction")) continue;
    const double bytes = ValueOf(*each, "bytes");
    answer.values["crossover_" + SubjectOf(*each, "call") + "_bytes"] = bytes;
    from = std::max(from, std::isnan(bytes) ? INFINITY : bytes);
  }
  const double speedup = answer.values["pinning_speedup"] = ValueOf(*gain, "speedup");
  std::string result = SpeedInWords(speedup) + " as pageable";
  if (from > 0 && std::isfinite(from)) {
    const auto size = static_cast<uint64_t>(from);
    const bool always = size == gpu.results.front().bytes();
    result = fmt::format("faster than pageable {}, and {}",
                         always ? "at every size" : "from about " + FormatBytes(size),
                         SpeedInWords(speedup));
  }
  answer.sentences.push_back(fmt::format("Copying {}, pinned memory is {} at {}.",
                                         DirectionInWords(*gpu.results.NamedBy(*gain)), result,
                                         FormatBytes(std::llround(ValueOf(*gain, "bytes")))));
}

}  // namespace gpuferry
