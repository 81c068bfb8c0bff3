#include "lib/analysis/trace/steps.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

namespace gpuferry::trace {
namespace {

// A longer pattern is preferred if it covers this share of the time that the best one covers. It
// has to be less than all: in four steps the whole step repeats three times, and a part more often.
constexpr double kEnoughCoverage = 0.6;
// A longer pattern than this is an epoch, if it has this many repeats of one that covers as much.
constexpr Nanos kShortestEpoch = 2'000'000 * kMicrosecond;
constexpr Nanos kFewestInEpoch = 50;
// If identical steps cover less than this share of the work, steps of similar length are tried.
constexpr double kEnoughWork = 0.25;
constexpr double kAlikeLengths = 0.1;

uint64_t Mix(uint64_t value) {
  value = (value ^ value >> 31) * 0x9E3779B97F4A7C15ULL;
  return value ^ value >> 29;
}

double Coverage(const std::vector<Step>& steps) {
  return steps.size() < 2
             ? 0
             : Seconds(MedianStep(steps).duration()) * static_cast<double>(steps.size());
}

class StepMaker {
 public:
  explicit StepMaker(const CallSequence& sequence)
      : threaded_(sequence.threaded), done_(sequence.works.size() + 1) {
    for (size_t i = 0; i < sequence.works.size(); ++i)
      done_[i + 1] = std::max(done_[i], sequence.at(i).work->end);
  }

  Step Make(size_t first, size_t last, Span host) const {
    const bool host_ahead = !threaded_ && done_[last] - host.end > host.duration() / 2;
    return {first, last, host,
            host_ahead ? Span{std::max(host.start, done_[first]), done_[last]} : host};
  }

 private:
  bool threaded_;
  // When the GPU had done all the work before each place.
  std::vector<Nanos> done_;
};

// The places of the works to look for repeats in.
std::vector<uint32_t> PlacesToSearch(const CallSequence& sequence) {
  std::map<uint32_t, std::vector<uint32_t>> by_thread;
  for (uint32_t i = 0; i < sequence.works.size(); ++i)
    by_thread[sequence.threaded ? sequence.at(i).thread : 0].push_back(i);
  return std::move(std::ranges::max_element(by_thread, {}, [](const auto& each) {
                     return each.second.size();
                   })->second);
}

// Its indices are into `places_`.
class RepeatFinder {
 public:
  RepeatFinder(const CallSequence& sequence, bool exact)
      : sequence_(sequence),
        maker_(sequence),
        exact_(exact),
        places_(PlacesToSearch(sequence)),
        sums_(size() + 1) {
    for (size_t i = 0; i < size(); ++i) {
      const GpuWork& work = *at(i).work;
      const uint64_t bytes = exact && work.is_copy() ? work.bytes : 0;
      sums_[i + 1] =
          sums_[i] + Mix(Mix(uint64_t{work.name} * 4 + static_cast<int>(work.kind) + 1) + bytes);
    }
  }

  // Tries each pair of consecutive operations as a step boundary.
  std::vector<Step> Find() const {
    std::vector<Cut> cuts;
    for (uint32_t i = 1; i < size(); ++i) {
      if (BeginsCall(i))
        cuts.emplace_back(Mix(sums_[i] - sums_[i - 1]) + sums_[i + 1] - sums_[i], i);
    }
    std::ranges::sort(cuts);
    std::vector<Candidate> candidates;
    for (auto from = cuts.begin(), to = from; from != cuts.end(); from = to) {
      to = std::find_if(from, cuts.end(), [&](const Cut& cut) { return cut.first != from->first; });
      const std::vector<Step> steps = StepsOf(Matching({from, to}));
      if (Coverage(steps) > 0)
        candidates.push_back({{from, to}, Coverage(steps), MedianStep(steps).duration()});
    }
    return candidates.empty() ? std::vector<Step>()
                              : StepsOf(Rotated(Matching(Best(candidates).cuts)));
  }

 private:
  // The hash of the two works around a boundary, and the index of the second.
  using Cut = std::pair<uint64_t, uint32_t>;
  using Segment = std::pair<size_t, size_t>;

  struct Candidate {
    std::span<const Cut> cuts;
    double coverage;
    Nanos period;
  };

  size_t size() const { return places_.size(); }
  const Activity& at(size_t index) const { return sequence_.at(places_[index]); }
  // The kernels of one graph's launch are no steps.
  bool BeginsCall(size_t index) const {
    const uint32_t call = at(index).work->correlation;
    return call == 0 || call != at(index - 1).work->correlation;
  }

  static Candidate Best(std::vector<Candidate> candidates) {
    const double most = std::ranges::max(candidates, {}, &Candidate::coverage).coverage;
    std::erase_if(candidates,
                  [&](const Candidate& c) { return c.coverage < kEnoughCoverage * most; });
    const Candidate longest = std::ranges::max(candidates, {}, &Candidate::period);
    std::erase_if(candidates, [&](const Candidate& c) {
      return longest.period < kShortestEpoch || c.period > longest.period / kFewestInEpoch ||
             c.coverage < longest.coverage;
    });
    return candidates.empty() ? longest : std::ranges::max(candidates, {}, &Candidate::period);
  }

  std::vector<Step> StepsOf(const std::vector<Segment>& segments) const {
    std::vector<Step> steps;
    steps.reserve(segments.size());
    for (const auto& [first, last] : segments)
      steps.push_back(
          maker_.Make(places_[first], places_[last], {at(first).start, at(last).start}));
    return steps;
  }

  // The segments that are like the most common one.
  std::vector<Segment> Matching(std::span<const Cut> cuts) const {
    if (cuts.size() < 3) return {};
    const auto key = [&](size_t i) {
      return exact_ ? sums_[cuts[i + 1].second] - sums_[cuts[i].second]
                    : uint64_t{cuts[i + 1].second - cuts[i].second};
    };
    absl::flat_hash_map<uint64_t, size_t> counts;
    uint64_t common = key(0);
    size_t most = 0;
    for (size_t i = 0; i + 1 < cuts.size(); ++i) {
      if (const size_t count = ++counts[key(i)]; count >= most)
        std::tie(most, common) = std::pair(count, key(i));
    }
    const auto slack =
        exact_ ? 0 : static_cast<uint64_t>(kAlikeLengths * static_cast<double>(common));
    std::vector<Segment> segments;
    for (size_t i = 0; i + 1 < cuts.size(); ++i) {
      if (std::max(key(i), common) - std::min(key(i), common) <= slack)
        segments.emplace_back(cuts[i].second, cuts[i + 1].second);
    }
    return segments;
  }

  // Shifts the boundaries so that a step begins after a receive, or else with a send.
  std::vector<Segment> Rotated(const std::vector<Segment>& segments) const {
    const auto [first, last] = segments.front();
    size_t shift = 0;
    int best = 0;
    for (size_t i = first; i < last; ++i) {
      const WorkKind before = at(i - 1).work->kind;
      const WorkKind kind = at(i).work->kind;
      const int score = (before == WorkKind::kReceive && kind != before ? 2 : 0) +
                        (kind == WorkKind::kSend && kind != before ? 1 : 0);
      if (score > best && BeginsCall(i)) std::tie(best, shift) = std::pair(score, i - first);
    }
    std::vector<Segment> rotated;
    if (const size_t back = last - first - shift; shift > 0 && back <= first)
      rotated.emplace_back(first - back, first + shift);
    for (const auto& [from, to] : segments) {
      if (to + shift < size()) rotated.emplace_back(from + shift, to + shift);
    }
    return rotated.size() < 2 ? segments : rotated;
  }

  const CallSequence& sequence_;
  const StepMaker maker_;
  // Whether copies have to agree in size, and steps in all their work.
  const bool exact_;
  const std::vector<uint32_t> places_;
  // Of the works' hashes, so that a step's work may be queued in any order.
  std::vector<uint64_t> sums_;
};

}  // namespace

std::vector<Step> MarkedSteps(const Trace& trace, const CallSequence& sequence) {
  std::map<Nanos, Range> marks;
  for (const Range& range : trace.ranges) {
    if (range.kind == RangeKind::kStep && range.start >= trace.work_cutoff)
      marks[range.start] = range;
  }
  const auto place = [&](Nanos time) -> size_t {
    return std::ranges::lower_bound(sequence.works, time, {},
                                    [&](uint32_t i) { return sequence.activities[i].start; }) -
           sequence.works.begin();
  };
  const StepMaker maker(sequence);
  std::vector<Step> steps;
  bool paused = false;
  for (auto mark = marks.begin(); mark != marks.end(); ++mark) {
    const auto next = std::next(mark);
    const Nanos end =
        next == marks.end() ? mark->second.end : std::min(mark->second.end, next->first);
    paused =
        paused || (mark != marks.begin() && mark->second.name > std::prev(mark)->second.name + 1);
    if (place(mark->first) == place(end)) continue;
    steps.push_back(maker.Make(place(mark->first), place(end), {mark->first, end}));
    steps.back().after_pause = std::exchange(paused, false);
  }
  return steps;
}

std::vector<Step> RepeatedSteps(const CallSequence& sequence) {
  std::vector<Step> steps = RepeatFinder(sequence, /*exact=*/true).Find();
  size_t covered = 0;
  for (const Step& step : steps) covered += step.last - step.first;
  if (static_cast<double>(covered) >= kEnoughWork * static_cast<double>(sequence.works.size()))
    return steps;
  const std::vector<Step> alike = RepeatFinder(sequence, /*exact=*/false).Find();
  return Coverage(alike) > Coverage(steps) ? alike : steps;
}

Step MedianStep(std::vector<Step> steps) {
  const auto middle = steps.begin() + (std::ssize(steps) - 1) / 2;
  std::ranges::nth_element(steps, middle, {}, &Step::duration);
  return *middle;
}

}  // namespace gpuferry::trace
