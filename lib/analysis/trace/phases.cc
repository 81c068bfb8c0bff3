#include "lib/analysis/trace/phases.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

namespace gpuferry::trace {
namespace {

// Leading steps that are this much slower than the median are warm-up.
constexpr double kWarmUpFactor = 1.25;
// Work or a step that takes this many times as long as the loop's own is something else.
constexpr Nanos kUnlikeFactor = 4;
// An idle start-up is set aside unless the loop, with its warm-up, is under this share of the time.
constexpr double kLeastLoopShare = 0.1;

// The longest of each sort of work in a loop.
class Repertoire {
 public:
  Repertoire(const CallSequence& sequence, const Step& loop) {
    for (size_t i = loop.first; i < loop.last; ++i) {
      const GpuWork& work = *sequence.at(i).work;
      Nanos& longest = longest_[SortOf(work)];
      longest = std::max(longest, work.end - work.start);
    }
  }

  bool Has(const GpuWork& work) const {
    const auto found = longest_.find(SortOf(work));
    return found != longest_.end() && work.end - work.start <= kUnlikeFactor * found->second;
  }

 private:
  using Sort = std::tuple<WorkKind, uint32_t, int>;
  static Sort SortOf(const GpuWork& work) {
    return {work.kind, work.name, std::bit_width(work.bytes)};
  }

  std::map<Sort, Nanos> longest_;
};

void DropWarmUp(std::vector<Step>& steps) {
  const double warm = kWarmUpFactor * Seconds(MedianStep(steps).duration());
  steps.erase(steps.begin(), std::ranges::find_if(steps, [&](const Step& step) {
                return Seconds(step.duration()) <= warm;
              }));
}

Stretch LoopOf(const std::vector<Step>& steps) {
  Stretch loop{steps.front(), steps.size(), MedianStep(steps)};
  loop.all.last = steps.back().last;
  loop.all.host.end = steps.back().host.end;
  loop.all.span.end = std::max(loop.all.span.end, steps.back().span.end);
  // Between two steady steps there may be others, such as one that also logs.
  Nanos steady = 0;
  for (const Step& step : steps) steady += step.duration();
  const double share = Seconds(steady) / Seconds(std::max(loop.all.duration(), steady));
  loop.count = std::llround(static_cast<double>(steps.size()) / share);
  return loop;
}

// Whether the loop's ordinary steps take longer than all else but the warm-up. That is the time
// before them in which the GPU is idle, or does the loop's work. A profiler that marks steps
// records only those, so then the only other time that is known is that of other work.
bool HoldsMostOfTheTime(const std::vector<Step>& steps, bool marked, const Stretch& loop,
                        const Repertoire& repertoire, const CallSequence& sequence,
                        const Timeline& timeline) {
  const Span span = loop.all.span;
  const Span before = {timeline.whole.start, span.start};
  const Span after = {span.end, timeline.whole.end};
  std::vector<Span> unlike;
  Nanos warm_up_start = span.start;
  for (size_t i = 0; i < sequence.works.size(); ++i) {
    const GpuWork& work = *sequence.at(i).work;
    if (repertoire.Has(work)) {
      warm_up_start = std::min(warm_up_start, work.start);
    } else {
      unlike.push_back({work.start, work.end});
    }
  }
  const Intervals unlike_work(std::move(unlike));
  Nanos rest = unlike_work.Within(before) + unlike_work.Within(after);
  if (marked) return span.duration() > rest;
  const Nanos step = loop.typical.duration();
  Nanos ordinary = 0;
  for (const Step& each : steps) ordinary += std::min(each.duration(), kUnlikeFactor * step);
  // The last step has no next one to end it, so it lies after the loop.
  rest += span.duration() - ordinary + std::max<Nanos>(timeline.Idle(after) - step, 0);
  if (Seconds(span.end - warm_up_start) < kLeastLoopShare * Seconds(timeline.whole.duration()))
    rest += timeline.Idle(before);
  return ordinary > rest;
}

}  // namespace

Phases FindPhases(const Trace& trace, const CallSequence& sequence, const Timeline& timeline) {
  const Step whole{0, sequence.works.size(), timeline.whole, timeline.whole, /*drains=*/true};
  Phases phases{.whole = {whole, 1, whole}};
  std::vector<Step> steps = MarkedSteps(trace, sequence);
  const bool marked = !steps.empty();
  if (!marked) steps = RepeatedSteps(sequence);
  std::erase_if(steps, [](const Step& step) { return step.duration() <= 0; });
  if (steps.empty()) return phases;
  DropWarmUp(steps);
  const Stretch& loop = phases.loop.emplace(LoopOf(steps));

  const Span span = loop.all.span;
  const Repertoire repertoire(sequence, loop.all);
  Nanos own_copying = 0;
  for (const CopySpan& each : timeline.copies) {
    own_copying += timeline.Exposed(each, span);
    const bool outside = each.span.end <= span.start || each.span.start >= span.end;
    if (!outside || repertoire.Has(*each.copy->work)) continue;
    phases.other_copies.push_back(each);
    phases.other_copying += timeline.Exposed(each, timeline.whole);
  }
  const bool hides_copies = Seconds(own_copying) < kProblemShare * Seconds(span.duration()) &&
                            phases.other_copies_matter();
  phases.loop_speaks =
      !hides_copies && HoldsMostOfTheTime(steps, marked, loop, repertoire, sequence, timeline);
  return phases;
}

}  // namespace gpuferry::trace
