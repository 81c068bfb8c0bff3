#include <algorithm>
#include <array>
#include <map>

#include "lib/analysis/trace/profile.h"
#include "lib/base/units.h"
#include "lib/model/fixes.h"

namespace gpuferry::trace {
namespace {

// What a profiler costs the host for each kernel or copy, operator, Python call and other CUDA
// call. benchmarks/README.md says how these were measured.
constexpr Nanos kCuptiCost = 3300;
constexpr Nanos kPyTorchProfilerCost = 7500;
constexpr Nanos kOperatorCost = 1100;
constexpr Nanos kPythonCallCost = 700;
constexpr Nanos kOtherCallCost = 260;
// Between two queued kernels, the GPU is idle for up to this.
constexpr Nanos kKernelBubble = 1500;
// Kernels are joined while their calls span this share of the step's kernel time, or the minimum.
constexpr Nanos kKernelGroups = 100;
constexpr Nanos kShortestGroup = 20 * kMicrosecond;
// A call that outlasts what it waited for by more was held up by something else.
constexpr Nanos kLongestReturn = 100 * kMicrosecond;
constexpr Nanos kLongQueue = 1000 * kMicrosecond;
// A large pageable copy empties the CPU's caches. That slows this many of the next calls, by at
// most this factor.
constexpr size_t kColdCalls = 6;
constexpr Nanos kColdFactor = 8;
// A call that works for longer than this before the idle GPU starts has not just queued its work.
constexpr Nanos kSlowCall = 50 * kMicrosecond;

// An operation, in the trace's own terms.
struct Draft {
  v1::OperationKind kind;
  const Activity* activity;
  Nanos host = 0;
  Nanos profiler = 0;
  Nanos refill = 0;
  Nanos pageable = 0;
  Nanos staging = 0;
  uint64_t staging_bytes = 0;
  Nanos gpu = 0;
  std::optional<uint32_t> stream;
  // The place of the activity that it waits for, or of the matching one in this step.
  std::optional<size_t> awaits;
  bool awaits_last_step = false;
};

v1::OperationKind KindOf(const Activity& activity) {
  if (activity.work == nullptr) return v1::OPERATION_KIND_WAIT;
  if (!activity.is_copy() || activity.work->bytes == 0) return v1::OPERATION_KIND_KERNEL;
  return activity.work->kind == WorkKind::kSend ? v1::OPERATION_KIND_SEND
                                                : v1::OPERATION_KIND_RECEIVE;
}

Nanos CostOf(RangeKind kind) {
  if (kind == RangeKind::kOtherCall) return kOtherCallCost;
  return kind >= RangeKind::kSourceLine ? kPythonCallCost : kOperatorCost;
}

class ProfileBuilder {
 public:
  ProfileBuilder(const Trace& trace, const CallSequence& sequence, const Timeline& timeline,
                 const Step& step)
      : trace_(trace),
        sequence_(sequence),
        timeline_(timeline),
        activities_(sequence.activities),
        step_(step),
        cursor_(step.host.start),
        first_(sequence.works[step.first]),
        last_(sequence.works[step.last - 1] + 1) {
    while (last_ < activities_.size() && activities_[last_].work == nullptr &&
           activities_[last_].start < step.host.end)
      ++last_;
    for (const Range& range : trace.ranges) {
      if (range.start >= step.host.start && range.start < step.host.end)
        range_costs_.emplace_back(range.start, CostOf(range.kind));
    }
    std::ranges::sort(range_costs_);
  }

  v1::Profile Build() {
    v1::Profile profile;
    FindDependencies();
    FindRefills();
    Nanos end = step_.host.end;
    for (size_t i = first_; i < last_; ++i) {
      const Activity& next = activities_[i];
      if (drafts_.size() + 3 > kMostOperations) {
        profile.set_partial(true);
        end = next.start;
        break;
      }
      Add(i);
    }
    if ((step_.drains || profile.partial()) && gpu_end_ > cursor_) {
      Push({.kind = v1::OPERATION_KIND_WAIT, .activity = drafts_.back().activity});
      cursor_ = gpu_end_;
    }
    // The step repeats, so its tail comes before its first call.
    const Nanos tail = std::max<Nanos>(end - cursor_, 0);
    drafts_.front().host += tail;
    drafts_.front().profiler += ProfilerCost(end, 0, tail);
    MarkPageableCosts();
    profile.set_step_seconds(
        Seconds(profile.partial()
                    ? std::max({end - step_.host.start, gpu_end_ - step_.span.start, Nanos{1}})
                    : step_.duration()));
    Write(profile);
    return profile;
  }

 private:
  void FindDependencies() {
    std::set<uint32_t> streams;
    Nanos kernel_time = 0;
    for (size_t i = first_; i < last_; ++i) {
      const GpuWork* work = activities_[i].work;
      if (work != nullptr) streams.insert(work->stream);
      if (activities_[i].is_kernel()) kernel_time += work->end - work->start;
    }
    group_span_ = std::max(kShortestGroup, kernel_time / kKernelGroups);
    for (size_t i = first_; i < last_; ++i) {
      if (activities_[i].work != nullptr && streams.size() == 1) continue;
      if (const std::optional<size_t> awaited = AwaitedBy(i, activities_)) {
        awaited_[i] = *awaited;
        if (const std::optional<size_t> like = InThisStep(*awaited)) sources_.insert(*like);
      }
    }
  }

  std::optional<size_t> InThisStep(size_t place) const {
    if (place >= first_) return place;
    const size_t work = std::ranges::lower_bound(sequence_.works, place) - sequence_.works.begin() +
                        (step_.last - step_.first);
    if (work < step_.first ||
        KindOf(activities_[sequence_.works[work]]) != KindOf(activities_[place]))
      return std::nullopt;
    return sequence_.works[work];
  }

  Nanos IdleDuring(const Activity& call, Nanos until) const {
    const Span span = {std::max(call.start, cursor_), std::min(call.end, until)};
    return span.duration() > kSlowCall ? timeline_.Idle(span) : 0;
  }

  // The host's time before each of the first calls after each copy of the step.
  template <typename Visit>
  void ForEachGapAfterCopies(Visit visit) const {
    const Activity* copy = nullptr;
    size_t calls = 0;
    for (size_t i = first_; i < last_; ++i) {
      const Activity& each = activities_[i];
      if (each.work == nullptr) continue;
      if (copy != nullptr && calls < kColdCalls)
        visit(*copy, calls++, i, each.begin() - activities_[i - 1].end);
      if (each.is_copy()) std::tie(copy, calls) = std::pair(&each, 0);
    }
  }

  // The gaps after small copies show what they take while the caches are warm.
  void FindRefills() {
    std::array<std::vector<Nanos>, kColdCalls> warm;
    ForEachGapAfterCopies([&](const Activity& copy, size_t call, size_t /*place*/, Nanos gap) {
      if (IsSmall(copy)) warm.at(call).push_back(std::max<Nanos>(gap, 0));
    });
    for (std::vector<Nanos>& gaps : warm) std::ranges::sort(gaps);
    ForEachGapAfterCopies([&](const Activity& copy, size_t call, size_t place, Nanos gap) {
      const std::vector<Nanos>& gaps = warm.at(call);
      if (copy.work->host != HostSide::kPageable || copy.work->bytes < kMiB || copy.fresh ||
          gaps.empty())
        return;
      const Nanos usual = gaps[gaps.size() / 2];
      const Nanos most =
          std::min((kColdFactor - 1) * usual, (copy.work->end - copy.work->start) / 5);
      refills_[place] = std::clamp<Nanos>(gap - usual, 0, most);
    });
  }

  // The profiler's part of the gap that ends at `time`. A fifth of any gap is left to the program.
  Nanos ProfilerCost(Nanos time, Nanos for_call, Nanos gap) {
    for (; next_range_ < range_costs_.size() && range_costs_[next_range_].first < time;
         ++next_range_)
      for_call += range_costs_[next_range_].second;
    return std::min(for_call, gap / 5 * 4);
  }

  void Add(size_t place) {
    const Activity& activity = activities_[place];
    const GpuWork* work = activity.work;
    Draft draft{.kind = KindOf(activity), .activity = &activity};
    const auto awaited = awaited_.find(place);
    if (awaited != awaited_.end()) {
      draft.awaits = InThisStep(awaited->second);
      draft.awaits_last_step = awaited->second < first_;
    }
    // With nothing to wait for, the call's time is just the host's.
    if (work == nullptr && awaited == awaited_.end()) return;
    draft.host = std::max<Nanos>(activity.start - cursor_, 0);
    const Nanos for_call =
        trace_.profiler == Profiler::kPyTorch ? kPyTorchProfilerCost : kCuptiCost;
    draft.profiler = ProfilerCost(activity.start, work == nullptr ? 0 : for_call, draft.host);
    if (const auto refill = refills_.find(place); refill != refills_.end())
      draft.refill = refill->second;
    cursor_ = std::max(cursor_, activity.start);
    if (work == nullptr) return AddWait(draft, awaited->second);

    // A replay's call is quick, so what held this one up is the host's time. For a graph, it is the
    // profiler that does.
    const Nanos until = activity.is_copy() ? ReadyTime(activity) : work->start;
    if (const Nanos delay = IdleDuring(activity, until); delay > kSlowCall) {
      draft.host += delay;
      draft.profiler += activity.kind == CallKind::kGraphLaunch ? delay : 0;
      cursor_ = std::max(cursor_, activity.start + delay);
    }
    gpu_end_ = std::max(gpu_end_, work->end);
    // A slow call behind a long queue was waiting for room in it, which is not the host's work.
    if (!work->pageable() && work->start > activity.end + kLongQueue)
      cursor_ = std::max(cursor_, activity.end - kLongestReturn);
    draft.stream = work->stream;
    draft.gpu = work->end - work->start;
    const auto [latest, is_first] = latest_.try_emplace(work->stream, place);
    const Nanos bubble = is_first ? 0 : work->start - activities_[latest->second].work->end;
    const size_t previous = std::exchange(latest->second, place);
    if (draft.kind == v1::OPERATION_KIND_KERNEL && !is_first && !draft.awaits &&
        previous == place - 1 && !sources_.contains(previous) &&
        drafts_.back().kind == draft.kind &&
        activity.start - drafts_.back().activity->start <= group_span_) {
      // Kernels of one stream can overlap a little, and then the bubble is negative.
      drafts_.back().gpu += std::max<Nanos>(draft.gpu + std::min(bubble, kKernelBubble), 0);
      owed_.host += draft.host;
      owed_.profiler += draft.profiler;
      owed_.refill += draft.refill;
    } else {
      Push(draft);
    }
    drafted_[place] = drafts_.size() - 1;
    if (draft.kind == v1::OPERATION_KIND_KERNEL) return;
    const bool blocking = activity.kind == CallKind::kBlockingCopy;
    Return(activity, blocking || work->pageable() ? work->end : activity.start);
    if (blocking)
      Push({.kind = v1::OPERATION_KIND_WAIT, .activity = &activity, .stream = work->stream});
  }

  void AddWait(Draft draft, size_t awaited) {
    const GpuWork& work = *activities_[awaited].work;
    const auto latest = latest_.find(work.stream);
    if (draft.activity->kind == CallKind::kDeviceWait) {
      draft.awaits.reset();
    } else if (latest == latest_.end() || latest->second == awaited) {
      draft.awaits.reset();
      draft.stream = work.stream;
    } else if (!draft.awaits) {
      owed_.host += draft.host;
      return;
    }
    Push(draft);
    Return(*draft.activity, work.end);
  }

  // The replay makes the call itself. What the call took beyond `due` stays the host's time.
  void Return(const Activity& activity, Nanos due) {
    const bool large_pageable =
        activity.is_copy() && activity.work->pageable() && activity.work->bytes >= kMiB;
    const Nanos end = large_pageable
                          ? activity.end
                          : std::min(activity.end, std::max(due, activity.start) + kLongestReturn);
    cursor_ = std::max(cursor_, end);
  }

  void Push(Draft draft) {
    draft.host += std::exchange(owed_.host, 0);
    draft.profiler += std::exchange(owed_.profiler, 0);
    draft.refill += std::exchange(owed_.refill, 0);
    drafts_.push_back(draft);
  }

  // The copy that comes right before this operation, or before the wait that does. May be null.
  const Activity* CopyBefore(size_t index) const {
    const size_t count = drafts_.size();
    const Draft* before = &drafts_[(index + count - 1) % count];
    if (before->kind == v1::OPERATION_KIND_WAIT) before = &drafts_[(index + 2 * count - 2) % count];
    return drafts_[index].kind != v1::OPERATION_KIND_WAIT && before->activity->is_copy()
               ? before->activity
               : nullptr;
  }

  void MarkPageableCosts() {
    drafts_.front().host += owed_.host;
    drafts_.front().profiler += owed_.profiler;
    for (size_t i = 0; i < drafts_.size(); ++i) {
      Draft& draft = drafts_[i];
      const Nanos gap = draft.host - draft.profiler;
      const Activity* copy = CopyBefore(i);
      if (copy != nullptr && copy->fresh)
        draft.pageable = MostFreeingTime(*copy, sequence_.framework);
      for (const Activity* staged :
           {draft.kind == v1::OPERATION_KIND_SEND ? draft.activity : nullptr,
            copy != nullptr && copy->is(WorkKind::kReceive) ? copy : nullptr}) {
        if (staged == nullptr || staged->staging == 0) continue;
        draft.staging = std::min(draft.staging + staged->staging, gap);
        draft.staging_bytes += staged->work->bytes;
      }
      draft.refill = std::min(draft.refill, gap - draft.staging);
      draft.pageable = std::min(draft.pageable + draft.staging + draft.refill, gap);
    }
  }

  void Write(v1::Profile& profile) const {
    std::map<uint32_t, uint32_t> streams;
    for (size_t i = 0; i < drafts_.size(); ++i) {
      const Draft& draft = drafts_[i];
      v1::Operation& operation = *profile.add_operations();
      operation.set_kind(draft.kind);
      operation.set_host_seconds(Seconds(draft.host));
      operation.set_profiler_seconds(Seconds(draft.profiler));
      operation.set_pageable_seconds(Seconds(draft.pageable));
      operation.set_refill_seconds(Seconds(draft.refill));
      operation.set_staging_seconds(Seconds(draft.staging));
      operation.set_staging_bytes(std::min(draft.staging_bytes, kMostCopyBytes));
      operation.set_gpu_seconds(Seconds(draft.gpu));
      if (draft.stream)
        operation.set_stream(
            streams.try_emplace(*draft.stream, streams.size() % kMostProfileStreams).first->second);
      if (const auto source = drafted_.find(draft.awaits.value_or(SIZE_MAX));
          source != drafted_.end()) {
        const size_t after = i + (draft.awaits_last_step ? drafts_.size() : 0) - source->second;
        operation.set_after(static_cast<uint32_t>(after));
      }
      if (draft.kind == v1::OPERATION_KIND_SEND || draft.kind == v1::OPERATION_KIND_RECEIVE)
        DescribeCopy(*draft.activity, operation);
    }
  }

  const Trace& trace_;
  const CallSequence& sequence_;
  const Timeline& timeline_;
  const std::vector<Activity>& activities_;
  const Step step_;
  // The host's time is accounted for up to here.
  Nanos cursor_;
  // The step's places in `activities_`.
  size_t first_;
  size_t last_;
  Nanos gpu_end_ = 0;
  std::vector<std::pair<Nanos, Nanos>> range_costs_;
  size_t next_range_ = 0;
  Nanos group_span_ = 0;
  // By an activity's place: what it waits for, whether anything waits for it, and its draft.
  std::map<size_t, size_t> awaited_;
  std::set<size_t> sources_;
  std::map<size_t, size_t> drafted_;
  // By an activity's place: the part of the gap before it that cold caches cause.
  std::map<size_t, Nanos> refills_;
  // The place of each stream's latest work.
  std::map<uint32_t, size_t> latest_;
  std::vector<Draft> drafts_;
  // The host's time before calls that got no operation of their own.
  Draft owed_{};
};

}  // namespace

v1::Profile ProfileOfCalls(const Trace& trace, const CallSequence& sequence,
                           const Timeline& timeline, const Step& step) {
  return ProfileBuilder(trace, sequence, timeline, step).Build();
}

}  // namespace gpuferry::trace
