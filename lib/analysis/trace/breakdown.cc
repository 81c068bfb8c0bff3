#include "lib/analysis/trace/breakdown.h"

#include <algorithm>

#include "lib/model/fixes.h"

namespace gpuferry::trace {
namespace {

// A gap up to this long is the host not keeping up with its launches.
constexpr Nanos kShortGap = 1000 * kMicrosecond;
// A wait that ends this soon after a copy was for that copy.
constexpr Nanos kWaking = 100 * kMicrosecond;

// A set of times, within one span.
class Intervals {
 public:
  explicit Intervals(const Step& span) : span_(span) {}

  void Add(Nanos start, Nanos end) {
    start = std::max(start, span_.start);
    end = std::min(end, span_.end);
    if (start < end) list_.emplace_back(start, end);
  }

  // Before any of the rest.
  void Merge() {
    std::ranges::sort(list_);
    size_t kept = 0;
    for (const auto& [start, end] : list_) {
      if (kept > 0 && start <= list_[kept - 1].second) {
        list_[kept - 1].second = std::max(list_[kept - 1].second, end);
      } else {
        list_[kept++] = {start, end};
      }
    }
    list_.resize(kept);
  }

  // The part of this time, within the span, that is not in the set.
  Nanos Uncovered(Nanos start, Nanos end) const {
    start = std::max(start, span_.start);
    end = std::min(end, span_.end);
    Nanos left = std::max<Nanos>(end - start, 0);
    for (auto each = std::ranges::upper_bound(list_, start, {}, &std::pair<Nanos, Nanos>::second);
         left > 0 && each != list_.end() && each->first < end; ++each)
      left -= std::min(each->second, end) - std::max(each->first, start);
    return left;
  }
  Nanos Total() const { return span_.duration() - Uncovered(span_.start, span_.end); }

  template <typename Visit>
  void ForEachGap(Visit visit) const {
    Nanos from = span_.start;
    for (const auto& [start, end] : list_) visit(std::exchange(from, end), start);
    visit(from, span_.end);
  }

 private:
  Step span_;
  std::vector<std::pair<Nanos, Nanos>> list_;
};

CopyCause CauseOf(const Activity& copy) {
  if (copy.work->bytes <= kSmallCopyBytes) return CopyCause::kSmall;
  if (copy.fresh) return CopyCause::kFresh;
  if (copy.staging > 0) return CopyCause::kStaged;
  return copy.work->pageable ? CopyCause::kPageable : CopyCause::kPinned;
}

Intervals AddKernels(const Trace& trace, const CallSequence& sequence, const Step& span,
                     Breakdown& sum) {
  std::vector<bool> is_nccl(trace.names.size());
  for (uint32_t name = 0; name < is_nccl.size(); ++name)
    is_nccl[name] = trace.names[name].find("nccl") != std::string::npos;
  std::vector<double> by_name(trace.names.size());
  Intervals busy(span);
  for (const bool nccl : {false, true}) {
    for (const Activity& each : sequence.activities) {
      if (!each.is_kernel() || is_nccl[each.work->name] != nccl) continue;
      busy.Add(each.work->start, each.work->end);
      const Nanos within =
          std::min(each.work->end, span.end) - std::max(each.work->start, span.start);
      by_name[each.work->name] += Seconds(std::max<Nanos>(within, 0));
      sum.kernels += each.work->start >= span.start && each.work->start < span.end ? 1 : 0;
    }
    busy.Merge();
    sum.communication_seconds = Seconds(busy.Total()) - sum.kernel_seconds;
    sum.kernel_seconds = Seconds(busy.Total());
  }
  by_name[0] = 0;
  const auto top = std::ranges::max_element(by_name);
  sum.top_kernel = ShortName(trace.names[static_cast<uint32_t>(top - by_name.begin())]);
  sum.top_kernel_seconds = *top;
  return busy;
}

// When the host was done with the copy at this place.
Nanos EndOfCopy(const CallSequence& sequence, size_t place) {
  const std::vector<Activity>& activities = sequence.activities;
  const Activity& copy = activities[place];
  Nanos end = std::max(copy.end, copy.work->end);
  size_t next = place + 1;
  if (next < activities.size() && activities[next].work == nullptr &&
      activities[next].end <= end + kWaking)
    end = std::max(end, activities[next++].end);
  if (!copy.fresh || next == activities.size()) return end;
  return std::clamp(activities[next].start - activities[next].staging, end,
                    end + MostFreeingTime(copy, sequence.framework));
}

// The time that a copy took, and the copy's place.
struct CopySpan {
  Nanos start;
  Nanos end;
  size_t place;
};

// In order, and with no overlap.
std::vector<CopySpan> CopySpansOf(const CallSequence& sequence) {
  std::vector<CopySpan> spans;
  for (size_t i = 0; i < sequence.activities.size(); ++i) {
    const Activity& copy = sequence.activities[i];
    if (!copy.is_copy()) continue;
    // A copy that was only queued costs nothing until it runs.
    const bool queued = copy.staging == 0 && copy.work->start > copy.end + kWaking;
    spans.push_back(
        {queued ? copy.work->start : copy.start - copy.staging, EndOfCopy(sequence, i), i});
  }
  std::ranges::sort(spans, {}, &CopySpan::start);
  for (size_t i = 1; i < spans.size(); ++i) {
    const Nanos before = spans[i - 1].end;
    const bool small = CauseOf(sequence.activities[spans[i].place]) == CopyCause::kSmall;
    if (Seconds(spans[i].start - before) <= (small ? kCopyCallSeconds : 0)) spans[i].start = before;
    spans[i].end = std::max(spans[i].end, before);
  }
  return spans;
}

// It adds their time to `busy`.
void AddCopies(const Trace& trace, const CallSequence& sequence, const Step& span, Intervals& busy,
               Breakdown& sum) {
  std::array<std::vector<Charge>, kCopyCauses> charges;
  const std::vector<CopySpan> spans = CopySpansOf(sequence);
  for (const CopySpan& copied : spans) {
    const Activity& copy = sequence.activities[copied.place];
    const auto cause = static_cast<size_t>(CauseOf(copy));
    const Nanos exposed = busy.Uncovered(copied.start, copied.end);
    CopyCost& cost = sum.copies.at(cause);
    cost.exposed_seconds += Seconds(exposed);
    sum.copy_seconds += Seconds(exposed);
    if (copy.work->start < span.start || copy.work->start >= span.end) continue;
    ++cost.count;
    cost.bytes += static_cast<double>(copy.work->bytes);
    cost.moving_seconds += Seconds(copy.work->end - copy.work->start + copy.staging);
    if (copy.has_call) charges.at(cause).push_back({copy.start, exposed, copy.thread});
  }
  for (size_t cause = 0; cause < kCopyCauses; ++cause)
    sum.copies.at(cause).sites = SitesOf(trace, std::move(charges.at(cause)));
  for (const CopySpan& copied : spans) busy.Add(copied.start, copied.end);
  busy.Merge();
}

// A long gap is attributed to what the next call's thread was doing half way through it.
void AddIdle(const Trace& trace, const CallSequence& sequence, const Intervals& busy,
             Breakdown& sum) {
  std::vector<Charge> charges;
  busy.ForEachGap([&](Nanos start, Nanos end) {
    (end - start <= kShortGap ? sum.short_idle_seconds : sum.long_idle_seconds) +=
        Seconds(end - start);
    if (end - start <= kShortGap) return;
    const Nanos middle = start + (end - start) / 2;
    const auto next = std::ranges::lower_bound(sequence.activities, middle, {}, &Activity::start);
    charges.push_back(
        {middle, end - start, (next == sequence.activities.end() ? next - 1 : next)->thread});
  });
  sum.idle_sites = SitesOf(trace, std::move(charges));
}

void AddHostCalls(const Trace& trace, const CallSequence& sequence, const Step& span,
                  Breakdown& sum) {
  std::vector<Charge> charges;
  const auto [first, last] = ActivitiesOf(span, sequence);
  for (size_t i = first; i < last; ++i) {
    const Activity& each = sequence.activities[i];
    // A blocking copy first waits for the work that is queued before it.
    const bool blocks =
        each.is_copy() && (each.work->pageable || each.kind == CallKind::kBlockingCopy);
    if (each.work != nullptr && !blocks) continue;
    const Nanos time =
        std::max<Nanos>(std::min(blocks ? each.work->start : each.end, each.end) - each.start, 0);
    sum.waits += each.work == nullptr || each.kind == CallKind::kBlockingCopy ? 1 : 0;
    sum.waiting_seconds += Seconds(time);
    charges.push_back({each.start, time, each.thread});
  }
  sum.wait_sites = SitesOf(trace, std::move(charges));
  for (const CudaCall& call : trace.calls) {
    if (call.kind != CallKind::kAllocation || call.process != sequence.process ||
        call.start < span.host_start || call.start >= span.host_end)
      continue;
    ++sum.allocations;
    sum.allocating_seconds += Seconds(call.end - call.start);
  }
}

}  // namespace

Breakdown BreakDown(Trace& trace, const CallSequence& sequence, const Step& span) {
  std::ranges::sort(trace.ranges, {}, [](const Range& range) {
    return std::tuple(range.thread, range.start, -range.end);
  });
  Breakdown sum{.seconds = Seconds(span.duration())};
  Intervals busy = AddKernels(trace, sequence, span, sum);
  AddCopies(trace, sequence, span, busy, sum);
  AddIdle(trace, sequence, busy, sum);
  AddHostCalls(trace, sequence, span, sum);
  return sum;
}

}  // namespace gpuferry::trace
