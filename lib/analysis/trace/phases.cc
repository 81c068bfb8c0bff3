#include "lib/analysis/trace/phases.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <span>

namespace gpuferry::trace {
namespace {

// Leading steps that are this much slower than the median are warm-up.
constexpr double kWarmUpFactor = 1.25;
// Of a step that takes over this many times the median, the rest is not the loop's time.
constexpr Nanos kStallFactor = 4;
// An idle start-up is set aside unless the loop, with its warm-up, is under this share of the time.
constexpr double kLeastLoopShare = 0.1;
// A step is found between two boundaries, so up to this many lie unfound at a loop's two ends.
constexpr size_t kUnfoundSteps = 3;

auto SortOf(const GpuWork& work) {
  return std::tuple(work.kind, work.host, work.name, std::bit_width(work.bytes));
}

std::vector<Step> LongestBurst(const std::vector<Step>& steps) {
  std::span<const Step> longest;
  for (size_t first = 0, last = 1; last <= steps.size(); ++last) {
    if (last - first >= longest.size()) longest = std::span(steps).subspan(first, last - first);
    if (last < steps.size() && steps[last].after_pause) first = last;
  }
  return {longest.begin(), longest.end()};
}

// Without the warm-up.
std::vector<Step> Steady(std::vector<Step> steps) {
  const double warm = kWarmUpFactor * Seconds(MedianStep(steps).duration());
  steps.erase(steps.begin(), std::ranges::find_if(steps, [&](const Step& step) {
                return Seconds(step.duration()) <= warm;
              }));
  return steps;
}

Stretch LoopOf(const std::vector<Step>& steps) {
  Stretch loop{steps.front(), steps.size(), MedianStep(steps)};
  loop.all.last = steps.back().last;
  loop.all.host.end = steps.back().host.end;
  loop.all.span.end = std::max(loop.all.span.end, steps.back().span.end);
  // Between two steady steps there may be others, such as one that also logs. There are as many as
  // both the work and the time between them allow.
  double time = 0;
  double work = 0;
  for (const Step& step : steps) {
    time += Seconds(step.duration());
    work += static_cast<double>(step.last - step.first);
  }
  const double more = std::min(Seconds(loop.all.duration()) / time,
                               static_cast<double>(loop.all.last - loop.all.first) / work);
  loop.count = std::llround(static_cast<double>(steps.size()) * std::max(more, 1.0));
  return loop;
}

// A loop, and what lies before and after it.
class Surroundings {
 public:
  // `others` is how many steps were found outside it.
  Surroundings(const Stretch& loop, size_t others, const CallSequence& sequence,
               const Timeline& timeline)
      : sequence_(sequence),
        timeline_(timeline),
        loop_(loop),
        span_(loop.all.span),
        before_{timeline.whole.start, span_.start},
        after_{span_.end, timeline.whole.end},
        outside_share_(static_cast<double>(others + kUnfoundSteps) /
                       static_cast<double>(loop.count)) {
    for (size_t i = loop.all.first; i < loop.all.last; ++i)
      sorts_.insert(SortOf(*sequence.at(i).work));
    for (const CopySpan& each : timeline.copies)
      own_copying_ += Seconds(timeline.Exposed(each, span_));
  }

  double own_copying() const { return own_copying_; }

  // Those that the steps outside the steady ones do not explain.
  std::vector<CopySpan> OtherCopies() const {
    std::vector<CopySpan> others;
    double explained = own_copying_ * outside_share_;
    for (const CopySpan& each : timeline_.copies) {
      if (each.span.end > span_.start && each.span.start < span_.end) continue;
      if (IsAlike(each.copy) && explained >= 0) {
        explained -= Seconds(timeline_.Exposed(each, timeline_.whole));
      } else {
        others.push_back(each);
      }
    }
    return others;
  }

  // Whether the ordinary steps take longer than all else but the warm-up. A profiler that marks
  // steps records only those, so then the idle time around them is not known.
  bool LoopHoldsMostOfTheTime(const std::vector<Step>& steps, bool marked) const {
    const Intervals& busy = timeline_.busy;
    const double other_work = std::max(Seconds(busy.Within(before_) + busy.Within(after_)) -
                                           Seconds(busy.Within(span_)) * outside_share_,
                                       0.0);
    if (marked) return Seconds(span_.duration()) > other_work;
    const Nanos step = loop_.typical.duration();
    Nanos ordinary = 0;
    for (const Step& each : steps) ordinary += std::min(each.duration(), kStallFactor * step);
    const Nanos other_idle = std::max<Nanos>(timeline_.Idle(after_) - step, 0) +
                             (StartUpIsWarmUp() ? 0 : timeline_.Idle(before_));
    return Seconds(ordinary) > other_work + Seconds(other_idle + span_.duration() - ordinary);
  }

 private:
  bool IsAlike(const Activity* activity) const { return sorts_.contains(SortOf(*activity->work)); }

  bool StartUpIsWarmUp() const {
    size_t first = 0;
    while (!IsAlike(&sequence_.at(first))) ++first;
    return Seconds(span_.end - sequence_.at(first).start) >=
           kLeastLoopShare * Seconds(timeline_.whole.duration());
  }

  const CallSequence& sequence_;
  const Timeline& timeline_;
  const Stretch& loop_;
  const Span span_;
  const Span before_;
  const Span after_;
  // The most steps that lie outside the steady ones, for each of those.
  const double outside_share_;
  std::set<decltype(SortOf({}))> sorts_;
  double own_copying_ = 0;
};

}  // namespace

Phases FindPhases(const Trace& trace, const CallSequence& sequence, const Timeline& timeline) {
  const Step whole{0, sequence.works.size(), timeline.whole, timeline.whole, /*drains=*/true};
  Phases phases{.whole = {whole, 1, whole}};
  std::vector<Step> found = MarkedSteps(trace, sequence);
  const bool marked = !found.empty();
  if (!marked) found = RepeatedSteps(sequence);
  std::erase_if(found, [](const Step& step) { return step.duration() <= 0; });
  if (found.empty()) return phases;
  const std::vector<Step> steps = Steady(LongestBurst(found));
  const Stretch& loop = phases.loop.emplace(LoopOf(steps));
  const Surroundings around(loop, found.size() - steps.size(), sequence, timeline);
  phases.other_copies = around.OtherCopies();
  for (const CopySpan& each : phases.other_copies)
    phases.other_copying += timeline.Exposed(each, timeline.whole);
  const bool hides_copies = around.own_copying() < kProblemShare * Seconds(loop.all.duration()) &&
                            phases.other_copies_matter();
  phases.loop_speaks = !hides_copies && around.LoopHoldsMostOfTheTime(steps, marked);
  return phases;
}

}  // namespace gpuferry::trace
