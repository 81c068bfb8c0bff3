#include "lib/analysis/trace/steps.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <span>

namespace gpuferry::trace {
namespace {

// A longer pattern is preferred if it covers this share of the time that the best one covers. It
// has to be less than all: in four steps the whole step repeats three times, and a part more often.
constexpr double kEnoughCoverage = 0.6;
// A pattern longer than this is more likely an epoch, and is not preferred.
constexpr Nanos kLongestPreferred = 2'000'000 * kMicrosecond;
// If identical steps cover less than this share of the work, steps of similar length are tried.
constexpr double kEnoughWork = 0.25;
constexpr double kAlikeLengths = 0.1;
constexpr double kMainShare = 0.4;
// A loop is rejected if copies outside it take over this share of its time.
constexpr double kMostOtherCopying = 0.25;
// Leading steps that are this much slower than the median are warm-up.
constexpr double kWarmUpFactor = 1.25;

uint64_t Mix(uint64_t value) {
  value = (value ^ value >> 31) * 0x9E3779B97F4A7C15ULL;
  return value ^ value >> 29;
}

Nanos MedianDuration(std::vector<Step> steps) {
  const auto middle = steps.begin() + (std::ssize(steps) - 1) / 2;
  std::ranges::nth_element(steps, middle, {}, &Step::duration);
  return middle->duration();
}

// A profiler's schedule records in bursts, and the time between them belongs to no step.
std::vector<Step> LongestBurst(const std::vector<Step>& steps) {
  std::span<const Step> longest;
  for (size_t first = 0, last = 1; last <= steps.size(); ++last) {
    if (last - first >= longest.size()) longest = std::span(steps).subspan(first, last - first);
    if (last < steps.size() &&
        steps[last].host_start - steps[last - 1].host_end > steps[last - 1].duration() / 2)
      first = last;
  }
  return {longest.begin(), longest.end()};
}

class StepFinder {
 public:
  explicit StepFinder(const CallSequence& sequence) : sequence_(sequence), done_(size() + 1) {
    for (size_t i = 0; i < size(); ++i) done_[i + 1] = std::max(done_[i], at(i).work->end);
  }

  std::vector<Step> Marked(const Trace& trace) const {
    std::map<Nanos, Nanos> marks;
    for (const Range& range : trace.ranges) {
      if (range.kind == RangeKind::kStep && range.start >= trace.work_cutoff)
        marks[range.start] = range.end;
    }
    const auto place = [&](Nanos time) -> size_t {
      return std::ranges::lower_bound(sequence_.works, time, {},
                                      [&](uint32_t i) { return sequence_.activities[i].start; }) -
             sequence_.works.begin();
    };
    std::vector<Step> steps;
    for (auto mark = marks.begin(); mark != marks.end(); ++mark) {
      // The profiler's own work between two steps belongs to neither.
      const Nanos end = std::next(mark) == marks.end()
                            ? mark->second
                            : std::min(mark->second, std::next(mark)->first);
      if (place(mark->first) < place(end))
        steps.push_back(StepOf(place(mark->first), place(end), mark->first, end));
    }
    return LongestBurst(steps);
  }

  std::vector<Step> Repeated(const Trace& trace, const Step& whole) const {
    std::vector<Step> steps = Search(/*exact=*/true);
    size_t covered = 0;
    for (const Step& step : steps) covered += step.last - step.first;
    if (static_cast<double>(covered) < kEnoughWork * static_cast<double>(size())) {
      std::vector<Step> alike = Search(/*exact=*/false);
      if (Coverage(alike) > Coverage(steps)) steps = std::move(alike);
    }
    return IsMainLoop(steps, trace, whole) ? Rotated(steps) : std::vector<Step>();
  }

  Step Whole(const Trace& trace) const {
    Nanos start = at(0).start;
    Nanos end = start + 1;
    for (const Activity& each : sequence_.activities)
      end = std::max({end, each.end, each.work == nullptr ? 0 : each.work->end});
    for (const Range& range : trace.ranges) {
      if (range.kind == RangeKind::kOperator && range.start >= trace.work_cutoff)
        start = std::min(start, range.start);
    }
    return {0, size(), start, end, start, end, /*drains=*/true};
  }

  // Copies outside the steps that are unlike any within them, such as of a model's weights.
  double OtherCopySeconds(const std::vector<Step>& steps) const {
    const auto sort_of = [&](size_t i) {
      return std::pair(at(i).work->kind, std::bit_width(at(i).work->bytes));
    };
    std::set<decltype(sort_of(0))> in_loop;
    for (size_t i = steps.front().first; i < steps.front().last; ++i) in_loop.insert(sort_of(i));
    double seconds = 0;
    for (size_t i = 0; i < size(); ++i) {
      const bool outside = i < steps.front().first || i >= steps.back().last;
      if (outside && at(i).is_copy() && !in_loop.contains(sort_of(i)))
        seconds += Seconds(at(i).work->end - at(i).work->start);
    }
    return seconds;
  }

  // At a trace's edges, work can be there without its call.
  void KeepThoseWithCalls(std::vector<Step>& steps) const {
    const auto lacks_calls = [&](const Step& step) {
      size_t missing = 0;
      for (size_t i = step.first; i < step.last; ++i) missing += at(i).has_call ? 0 : 1;
      return missing * 20 > step.last - step.first;
    };
    if (!std::ranges::all_of(steps, lacks_calls)) std::erase_if(steps, lacks_calls);
  }

 private:
  size_t size() const { return sequence_.works.size(); }
  const Activity& at(size_t place) const { return sequence_.activities[sequence_.works[place]]; }
  Step Between(size_t first, size_t last) const {
    return StepOf(first, last, at(first).start, at(last).start);
  }
  Step StepOf(size_t first, size_t last, Nanos start, Nanos end) const {
    const bool host_ahead = done_[last] - end > (end - start) / 2;
    return {first,
            last,
            start,
            end,
            host_ahead ? std::max(start, done_[first]) : start,
            host_ahead ? done_[last] : end};
  }

  // A few repeats, such as like layers in a model, are no loop. The main one is most of the trace,
  // or all that follows the program's start-up.
  bool IsMainLoop(const std::vector<Step>& steps, const Trace& trace, const Step& whole) const {
    if (steps.empty()) return false;
    const double loop = Seconds(steps.back().end - steps.front().start);
    if (Coverage(steps) < kMainShare * loop || OtherCopySeconds(steps) > kMostOtherCopying * loop)
      return false;
    if (loop >= kMainShare * Seconds(whole.duration())) return true;
    const size_t work = steps.back().last - steps.front().first;
    return trace.profiler != Profiler::kPyTorch && size() - steps.back().last < work;
  }

  static double Coverage(const std::vector<Step>& steps) {
    return steps.size() < 2 ? 0
                            : Seconds(MedianDuration(steps)) * static_cast<double>(steps.size());
  }

  // Tries each pair of consecutive operations as a step boundary.
  std::vector<Step> Search(bool exact) const {
    // Sums, so that threads may queue a step's work in any order.
    std::vector<uint64_t> sums(size() + 1);
    for (size_t i = 0; i < size(); ++i) {
      const GpuWork& work = *at(i).work;
      const uint64_t bytes = exact && work.is_copy() ? work.bytes : 0;
      sums[i + 1] =
          sums[i] + Mix(Mix(uint64_t{work.name} * 4 + static_cast<int>(work.kind) + 1) + bytes);
    }
    const auto anchor = [&](uint32_t i) {
      return Mix(sums[i] - sums[i - 1]) + sums[i + 1] - sums[i];
    };
    std::vector<uint32_t> places(size() - 1);
    std::iota(places.begin(), places.end(), 1);
    std::ranges::sort(places, {}, [&](uint32_t i) { return std::pair(anchor(i), i); });

    struct Candidate {
      std::span<const uint32_t> cuts;
      double coverage;
      Nanos period;
    };
    std::vector<Candidate> candidates;
    double best = 0;
    for (auto from = places.begin(), to = from; from != places.end(); from = to) {
      to = std::find_if(from, places.end(), [&](uint32_t i) { return anchor(i) != anchor(*from); });
      const std::vector<Step> steps = Matching({from, to}, sums, exact);
      if (Coverage(steps) == 0) continue;
      candidates.push_back({{from, to}, Coverage(steps), MedianDuration(steps)});
      best = std::max(best, candidates.back().coverage);
    }
    std::erase_if(candidates,
                  [&](const Candidate& c) { return c.coverage < kEnoughCoverage * best; });
    if (candidates.empty()) return {};
    const auto rank = [](const Candidate& c) {
      return c.period > kLongestPreferred ? -c.period : c.period;
    };
    return Matching(std::ranges::max_element(candidates, {}, rank)->cuts, sums, exact);
  }

  // The segments that are like the most common one.
  std::vector<Step> Matching(std::span<const uint32_t> cuts, const std::vector<uint64_t>& sums,
                             bool exact) const {
    if (cuts.size() < 3) return {};
    const auto key = [&](size_t i) {
      return exact ? sums[cuts[i + 1]] - sums[cuts[i]] : uint64_t{cuts[i + 1] - cuts[i]};
    };
    absl::flat_hash_map<uint64_t, size_t> counts;
    uint64_t common = key(0);
    size_t most = 0;
    for (size_t i = 0; i + 1 < cuts.size(); ++i) {
      if (const size_t count = ++counts[key(i)]; count >= most)
        std::tie(most, common) = std::pair(count, key(i));
    }
    const auto slack =
        exact ? 0 : static_cast<uint64_t>(kAlikeLengths * static_cast<double>(common));
    std::vector<Step> steps;
    for (size_t i = 0; i + 1 < cuts.size(); ++i) {
      if (std::max(key(i), common) - std::min(key(i), common) <= slack)
        steps.push_back(Between(cuts[i], cuts[i + 1]));
    }
    return steps;
  }

  // Shifts the boundaries so that a step begins after a receive, or else with a send.
  std::vector<Step> Rotated(const std::vector<Step>& steps) const {
    const Step& model = steps.front();
    size_t shift = 0;
    int best = 0;
    for (size_t i = model.first; i < model.last; ++i) {
      const WorkKind before = at(i - 1).work->kind;
      const WorkKind kind = at(i).work->kind;
      const int score = (before == WorkKind::kReceive && kind != before ? 2 : 0) +
                        (kind == WorkKind::kSend && kind != before ? 1 : 0);
      if (score > best) std::tie(best, shift) = std::pair(score, i - model.first);
    }
    std::vector<Step> rotated;
    if (const size_t back = model.last - model.first - shift; shift > 0 && back <= model.first)
      rotated.push_back(Between(model.first - back, model.first + shift));
    for (const Step& step : steps) {
      if (step.last + shift < size())
        rotated.push_back(Between(step.first + shift, step.last + shift));
    }
    return rotated.size() < 2 ? steps : rotated;
  }

  const CallSequence& sequence_;
  // When the GPU had done all the work before each place.
  std::vector<Nanos> done_;
};

}  // namespace

Steps FindSteps(const Trace& trace, const CallSequence& sequence) {
  const StepFinder finder(sequence);
  const Step whole = finder.Whole(trace);
  std::vector<Step> steps = finder.Marked(trace);
  if (steps.empty()) steps = finder.Repeated(trace, whole);
  std::erase_if(steps, [](const Step& step) { return step.duration() <= 0; });
  finder.KeepThoseWithCalls(steps);
  if (steps.empty()) return {.all = whole, .typical = whole};

  const double warm = kWarmUpFactor * Seconds(MedianDuration(steps));
  steps.erase(steps.begin(), std::ranges::find_if(steps, [&](const Step& step) {
                return Seconds(step.duration()) <= warm;
              }));
  Steps found{.all = steps.front(),
              .loop = true,
              .typical = *std::ranges::find(steps, MedianDuration(steps), &Step::duration)};
  found.other_copy_seconds = finder.OtherCopySeconds(steps);
  found.all.last = steps.back().last;
  found.all.host_end = steps.back().host_end;
  found.all.end = std::max(found.all.end, steps.back().end);
  found.share = std::min(1.0, Seconds(found.all.duration()) / Seconds(whole.duration()));
  // Between two steady steps there may be others, such as one that also logs.
  const size_t length = found.typical.last - found.typical.first;
  found.count = steps.size();
  for (size_t i = 1; i < steps.size(); ++i) {
    if (steps[i].first > steps[i - 1].last)
      found.count += (steps[i].first - steps[i - 1].last + length / 2) / length;
  }
  return found;
}

Step BusiestPart(const Step& step, Nanos longest, const CallSequence& sequence) {
  const auto at = [&](size_t place) -> const Activity& {
    return sequence.activities[sequence.works[place]];
  };
  const auto part = [&](size_t first, size_t last) {
    const Nanos start = at(first).start - at(first).staging;
    const Nanos end = std::max({start + 1, at(last - 1).end, at(last - 1).work->end});
    return Step{first, last, start, end, start, end, /*drains=*/true};
  };
  const auto copying = [&](size_t place) {
    return at(place).is_copy() ? at(place).work->end - at(place).work->start : 0;
  };
  Step best = part(step.first, step.first + 1);
  Nanos most = -1;
  Nanos sum = 0;
  for (size_t first = step.first, last = first + 1; last <= step.last; ++last) {
    sum += copying(last - 1);
    while (first < last && part(first, last).duration() > longest) sum -= copying(first++);
    if (first < last && (sum > most || (sum == most && first == best.first)))
      std::tie(most, best) = std::pair(sum, part(first, last));
  }
  return best;
}

std::pair<size_t, size_t> ActivitiesOf(const Step& step, const CallSequence& sequence) {
  const size_t first = sequence.works[step.first];
  size_t last = sequence.works[step.last - 1] + 1;
  while (last < sequence.activities.size() && sequence.activities[last].work == nullptr &&
         sequence.activities[last].start < step.host_end)
    ++last;
  return {first, last};
}

}  // namespace gpuferry::trace
