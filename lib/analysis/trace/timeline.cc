#include "lib/analysis/trace/timeline.h"

#include <algorithm>

#include "lib/base/units.h"
#include "lib/model/fixes.h"

namespace gpuferry::trace {
namespace {

// A wait that ends this soon after a copy was for that copy.
constexpr Nanos kWaking = 100 * kMicrosecond;

// The most that a call works for its copy before that starts, or after it ends: the driver fills
// or empties one of its own buffers, and may have to fault the pages in.
Nanos MostDriverTime(const GpuWork& copy, uint64_t bytes_per_nanosecond) {
  const uint64_t buffered = copy.host == HostSide::kPageable ? std::min(copy.bytes, 2 * kMiB) : 0;
  return kWaking + static_cast<Nanos>(buffered / bytes_per_nanosecond);
}

// When the host was done with the copy at this place.
Nanos DoneTime(const CallSequence& sequence, size_t place) {
  const std::vector<Activity>& activities = sequence.activities;
  const Activity& copy = activities[place];
  const GpuWork& work = *copy.work;
  if (copy.is(WorkKind::kReceive) && copy.staging > 0) return work.end + copy.staging;
  Nanos end = std::clamp(copy.end, work.end, work.end + MostDriverTime(work, 1));
  size_t next = place + 1;
  if (next < activities.size() && activities[next].work == nullptr &&
      activities[next].end <= end + kWaking)
    end = std::max(end, activities[next++].end);
  if (!copy.fresh || next == activities.size()) return end;
  return std::clamp(activities[next].begin(), end, end + MostFreeingTime(copy, sequence.framework));
}

std::vector<CopySpan> CopySpansOf(const CallSequence& sequence) {
  std::vector<CopySpan> copies;
  for (size_t i = 0; i < sequence.activities.size(); ++i) {
    const Activity& copy = sequence.activities[i];
    if (!copy.is_copy()) continue;
    const Nanos start = copy.begin() < copy.start ? copy.begin() : ReadyTime(copy);
    copies.push_back({{start, DoneTime(sequence, i)}, &copy});
  }
  for (const Activity& fault : sequence.faults)
    copies.push_back({{fault.work->start, fault.work->end}, &fault});
  std::ranges::sort(copies, {}, [](const CopySpan& each) { return each.span.start; });
  for (size_t i = 1; i < copies.size(); ++i) {
    Span& span = copies[i].span;
    const Nanos before = copies[i - 1].span.end;
    const bool small = copies[i].copy->has_call && IsSmall(*copies[i].copy);
    if (Seconds(span.start - before) <= (small ? kCopyCallSeconds : 0)) span.start = before;
    span.end = std::max(span.end, before);
  }
  return copies;
}

Span WholeOf(const Trace& trace, const CallSequence& sequence, const Intervals& busy) {
  Span whole = {sequence.at(0).begin(), sequence.at(0).begin() + 1};
  for (const Span& span : busy.spans())
    whole = {std::min(whole.start, span.start), std::max(whole.end, span.end)};
  for (const Range& range : trace.ranges) {
    if (range.kind == RangeKind::kOperator && range.start >= trace.work_cutoff)
      whole.start = std::min(whole.start, range.start);
  }
  return whole;
}

}  // namespace

Intervals::Intervals(std::vector<Span> spans) : spans_(std::move(spans)) {
  std::erase_if(spans_, [](const Span& span) { return span.duration() <= 0; });
  std::ranges::sort(spans_, {}, &Span::start);
  size_t kept = 0;
  for (const Span span : spans_) {
    if (kept > 0 && span.start <= spans_[kept - 1].end) {
      spans_[kept - 1].end = std::max(spans_[kept - 1].end, span.end);
    } else {
      spans_[kept++] = span;
    }
  }
  spans_.resize(kept);
}

std::span<const Span> Intervals::Touching(Span span) const {
  if (span.duration() <= 0) return {};
  return {std::ranges::upper_bound(spans_, span.start, {}, &Span::end),
          std::ranges::lower_bound(spans_, span.end, {}, &Span::start)};
}

Nanos Intervals::Within(Span span) const {
  Nanos time = 0;
  for (const Span& each : Touching(span))
    time += std::min(each.end, span.end) - std::max(each.start, span.start);
  return time;
}

std::vector<Span> Intervals::GapsIn(Span span) const {
  std::vector<Span> gaps;
  for (const Span& each : Touching(span)) {
    if (span.start < each.start) gaps.push_back({span.start, each.start});
    span.start = each.end;
  }
  if (span.duration() > 0) gaps.push_back(span);
  return gaps;
}

Nanos ReadyTime(const Activity& copy) {
  const GpuWork& work = *copy.work;
  // One that was only queued costs nothing until it runs.
  if (work.start > copy.end + kWaking) return work.start;
  return std::max(copy.start, work.start - MostDriverTime(work, 4));
}

bool IsSmall(const Activity& copy) {
  return copy.work->bytes / copy.work->copies <= kSmallCopyBytes;
}

Nanos WaitingTime(const Activity& activity) {
  if (!activity.blocks()) return 0;
  const Nanos until =
      activity.is_copy() ? std::min(ReadyTime(activity), activity.end) : activity.end;
  return std::max<Nanos>(until - activity.start, 0);
}

Timeline::Timeline(const Trace& trace, const CallSequence& sequence)
    : copies(CopySpansOf(sequence)) {
  const auto kernels_where = [&](const auto& wanted) {
    std::vector<Span> spans;
    for (const Activity& each : sequence.activities) {
      if (each.is_kernel() && wanted(each.work->name))
        spans.push_back({each.work->start, each.work->end});
    }
    return Intervals(std::move(spans));
  };
  const std::vector<bool> is_nccl = NcclNames(trace);
  kernels = kernels_where([](uint32_t /*name*/) { return true; });
  computing = kernels_where([&](uint32_t name) { return !is_nccl[name]; });
  std::vector<Span> spans = kernels.spans();
  for (const CopySpan& copy : copies) spans.push_back(copy.span);
  busy = Intervals(std::exchange(spans, {}));
  for (const Activity& each : sequence.activities) {
    if (each.blocks()) spans.push_back({each.start, each.start + WaitingTime(each)});
  }
  waiting = Intervals(std::move(spans));
  whole = WholeOf(trace, sequence, busy);
}

Nanos Timeline::Exposed(const CopySpan& copy, Span span) const {
  span = {std::max(span.start, copy.span.start), std::min(span.end, copy.span.end)};
  const bool stalls = copy.copy->work->host == HostSide::kFaulted;
  return std::max<Nanos>(span.duration(), 0) - (stalls ? 0 : kernels.Within(span));
}

}  // namespace gpuferry::trace
