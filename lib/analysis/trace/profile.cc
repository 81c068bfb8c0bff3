#include "lib/analysis/trace/profile.h"

#include <algorithm>
#include <cmath>

#include "lib/model/fixes.h"

namespace gpuferry::trace {
namespace {

// The typical step represents all, unless the copying that it lacks is over this share of the time.
constexpr double kUnevenShare = 0.2;
// Threads are at different places in their steps, which evens out over this long.
constexpr Nanos kShortestThreaded = 400'000 * kMicrosecond;

Nanos CopyingOf(const Activity& each) {
  return each.is_copy() ? each.work->end - each.work->start + each.staging : 0;
}

double CopySeconds(const Step& step, const CallSequence& sequence) {
  double seconds = 0;
  for (size_t i = step.first; i < step.last; ++i) seconds += Seconds(CopyingOf(sequence.at(i)));
  return seconds;
}

// The stretch that can be replayed and has the most copying. It has some work, however long.
Step BusiestPart(const Step& step, const CallSequence& sequence) {
  const auto part = [&](size_t first, size_t last) {
    const Activity& lead = sequence.at(first);
    const Nanos start = lead.is_copy() && lead.staging == 0 ? ReadyTime(lead) : lead.begin();
    const Span span = {
        start, std::max({start + 1, sequence.at(last - 1).end, sequence.at(last - 1).work->end})};
    return Step{first, last, span, span, /*drains=*/true};
  };
  Step best = part(step.first, step.first + 1);
  Nanos most = -1;
  Nanos sum = 0;
  for (size_t first = step.first, last = first + 1; last <= step.last; ++last) {
    sum += CopyingOf(sequence.at(last - 1));
    while (first + 1 < last && part(first, last).duration() > kLongestReplayed)
      sum -= CopyingOf(sequence.at(first++));
    if (sum > most || (sum == most && first == best.first))
      std::tie(most, best) = std::pair(sum, part(first, last));
  }
  return best;
}

}  // namespace

v1::Profile ProfileOf(const Trace& trace, const CallSequence& sequence, const Timeline& timeline,
                      const Phases& phases) {
  const auto& [all, steps, typical] = phases.described();
  const auto count = static_cast<double>(steps);
  const double all_copying = CopySeconds(all, sequence);
  // As when only every tenth step fetches a result.
  const bool uneven =
      all_copying - count * CopySeconds(typical, sequence) > kUnevenShare * Seconds(all.duration());
  const bool part = uneven || typical.duration() > kLongestReplayed;
  const Step step = part ? BusiestPart(uneven ? all : typical, sequence) : typical;

  v1::Profile profile;
  if (sequence.threaded) {
    const Nanos end = std::min(step.span.start + kShortestThreaded, all.span.end);
    profile = ProfileOfTimeline(
        timeline, {std::min(step.span.start, std::max(end - kShortestThreaded, all.span.start)),
                   std::max(step.span.end, end)});
  }
  if (profile.operations().empty()) profile = ProfileOfCalls(trace, sequence, timeline, step);
  // A part that has some share of the copying stands for the same share of the steps.
  const double copying = CopySeconds(step, sequence);
  const double share =
      copying > 0 ? copying / all_copying : Seconds(step.duration()) / Seconds(all.duration());
  const double stands_for =
      (part ? count * share : 1) * profile.step_seconds() / Seconds(step.duration());
  profile.set_staging_is_guessed(sequence.staging_is_guessed);
  profile.set_loop(phases.loop_speaks);
  profile.set_partial(profile.partial() || part || std::abs(stands_for - 1) > 1e-6);
  if (profile.partial()) profile.set_steps(stands_for);
  const double rest = Seconds(all.duration()) / count * stands_for - profile.step_seconds();
  if (rest > (part ? 0 : kUnevenShare * profile.step_seconds())) profile.set_rest_seconds(rest);
  return profile;
}

void DescribeCopy(const Activity& copy, v1::Operation& operation) {
  operation.set_kind(copy.is(WorkKind::kSend) ? v1::OPERATION_KIND_SEND
                                              : v1::OPERATION_KIND_RECEIVE);
  operation.set_bytes(copy.work->bytes);
  operation.set_memory(copy.work->pageable() ? v1::MEMORY_PAGEABLE : v1::MEMORY_PINNED);
  operation.set_fresh(copy.fresh);
  operation.set_staged_by_framework(copy.staging > 0);
  operation.set_accelerated(copy.accelerated);
}

}  // namespace gpuferry::trace
