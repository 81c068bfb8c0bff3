#include "lib/analysis/trace/breakdown.h"

#include <algorithm>

#include "lib/model/fixes.h"

namespace gpuferry::trace {
namespace {

// A gap up to this long is the host not keeping up with its launches.
constexpr Nanos kShortGap = 1000 * kMicrosecond;

bool Contains(Span span, Nanos time) { return time >= span.start && time < span.end; }

CopyCause CauseOf(const Activity& copy) {
  if (copy.work->host == HostSide::kFaulted) return CopyCause::kFaults;
  if (copy.work->host == HostSide::kManaged) return CopyCause::kManaged;
  if (IsSmall(copy)) return CopyCause::kSmall;
  if (copy.accelerated) return CopyCause::kAccelerated;
  if (copy.fresh) return CopyCause::kFresh;
  if (copy.staging > 0) return CopyCause::kStaged;
  return copy.work->pageable() ? CopyCause::kPageable : CopyCause::kPinned;
}

void AddCopies(const Trace& trace, const Timeline& timeline, Span span, Breakdown& sum) {
  std::array<std::vector<Charge>, kCopyCauses> charges;
  for (const CopySpan& each : timeline.copies) {
    const Activity& copy = *each.copy;
    const auto cause = static_cast<size_t>(CauseOf(copy));
    const Nanos exposed = timeline.Exposed(each, span);
    CopyCost& cost = sum.copies.at(cause);
    cost.exposed_seconds += Seconds(exposed);
    sum.copy_seconds += Seconds(exposed);
    if ((copy.work->pageable() || copy.staging > 0) && !copy.accelerated &&
        copy.work->bytes / copy.work->copies >= kSmallestAcceleratedBytes)
      sum.acceleratable_seconds += Seconds(exposed);
    if (!Contains(span, copy.work->start)) continue;
    cost.count += copy.work->copies;
    cost.bytes += static_cast<double>(copy.work->bytes);
    cost.moving_seconds += Seconds(copy.work->end - copy.work->start + copy.staging);
    if (copy.has_call) charges.at(cause).push_back({copy.start, exposed, copy.thread});
  }
  for (size_t cause = 0; cause < kCopyCauses; ++cause)
    sum.copies.at(cause).sites = SitesOf(trace, std::move(charges.at(cause)));
}

void AddKernels(const Trace& trace, const CallSequence& sequence, const Timeline& timeline,
                Span span, Breakdown& sum) {
  sum.kernel_seconds = std::max(Seconds(timeline.busy.Within(span)) - sum.copy_seconds, 0.0);
  sum.communication_seconds =
      Seconds(timeline.kernels.Within(span) - timeline.computing.Within(span));
  std::vector<double> by_name(trace.names.size());
  for (const Activity& each : sequence.activities) {
    if (!each.is_kernel()) continue;
    const Nanos within =
        std::min(each.work->end, span.end) - std::max(each.work->start, span.start);
    by_name[each.work->name] += Seconds(std::max<Nanos>(within, 0));
    sum.kernels += Contains(span, each.work->start) ? 1 : 0;
  }
  by_name[0] = 0;
  const auto top = std::ranges::max_element(by_name);
  sum.top_kernel = ShortName(trace.names[static_cast<uint32_t>(top - by_name.begin())]);
  // Its launches can overlap each other.
  sum.top_kernel_seconds = std::min(*top, sum.kernel_seconds);
}

// A long gap is attributed to what the next call's thread was doing half way through it.
void AddIdle(const Trace& trace, const CallSequence& sequence, const Timeline& timeline, Span span,
             Breakdown& sum) {
  std::vector<Charge> charges;
  for (const Span& gap : timeline.busy.GapsIn(span)) {
    if (gap.duration() <= kShortGap) {
      sum.short_idle_seconds += Seconds(gap.duration());
      continue;
    }
    const Nanos blocked = timeline.waiting.Within(gap);
    sum.blocked_idle_seconds += Seconds(blocked);
    sum.long_idle_seconds += Seconds(gap.duration() - blocked);
    const Nanos middle = gap.start + gap.duration() / 2;
    const auto next = std::ranges::lower_bound(sequence.activities, middle, {}, &Activity::start);
    charges.push_back(
        {middle, gap.duration(), (next == sequence.activities.end() ? next - 1 : next)->thread});
  }
  sum.idle_sites = SitesOf(trace, std::move(charges));
}

// What several threads do at once counts once.
void AddHostCalls(const Trace& trace, const CallSequence& sequence, const Timeline& timeline,
                  Span span, Breakdown& sum) {
  std::vector<Charge> charges;
  for (const Activity& each : sequence.activities) {
    if (!each.blocks() || !Contains(span, each.start)) continue;
    sum.waits +=
        each.work == nullptr || each.kind == CallKind::kBlockingCopy || WaitingTime(each) > 0 ? 1
                                                                                              : 0;
    charges.push_back({each.start, WaitingTime(each), each.thread});
  }
  sum.waiting_seconds = Seconds(timeline.waiting.Within(span));
  sum.wait_sites = SitesOf(trace, std::move(charges));
  std::vector<Span> allocations;
  for (const CudaCall& call : trace.calls) {
    if (call.kind == CallKind::kAllocation && call.process == sequence.rank.process &&
        Contains(span, call.start))
      allocations.push_back({call.start, call.end});
  }
  sum.allocations = allocations.size();
  sum.allocating_seconds = Seconds(Intervals(std::move(allocations)).Within(span));
}

}  // namespace

Breakdown BreakDown(const Trace& trace, const CallSequence& sequence, const Timeline& timeline,
                    Span span) {
  Breakdown sum{.seconds = Seconds(span.duration())};
  AddCopies(trace, timeline, span, sum);
  AddKernels(trace, sequence, timeline, span, sum);
  AddIdle(trace, sequence, timeline, span, sum);
  AddHostCalls(trace, sequence, timeline, span, sum);
  return sum;
}

}  // namespace gpuferry::trace
