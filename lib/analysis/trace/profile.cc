#include <algorithm>
#include <map>

#include "lib/analysis/trace/call_sequence.h"
#include "lib/analysis/trace/steps.h"
#include "lib/base/units.h"
#include "lib/model/fixes.h"

namespace gpuferry::trace {
namespace {

// What a profiler costs the host for each kernel or copy, operator, and Python call.
// benchmarks/README.md says how these were measured.
constexpr Nanos kCuptiCost = 3300;
constexpr Nanos kPyTorchProfilerCost = 7500;
constexpr Nanos kOperatorCost = 1100;
constexpr Nanos kPythonCallCost = 700;
// A longer step would keep the user waiting.
constexpr Nanos kLongestReplayed = 2'000'000 * kMicrosecond;
// The typical step represents all, unless the copying that it lacks is over this share of the time.
constexpr double kUnevenShare = 0.2;
// Between two queued kernels, the GPU is idle for up to this.
constexpr Nanos kKernelBubble = 1500;
// Kernels are joined while their calls span this share of the step's kernel time, or the minimum.
constexpr Nanos kKernelGroups = 100;
constexpr Nanos kShortestGroup = 20 * kMicrosecond;
// A call that outlasts what it waited for by more was held up by something else.
constexpr Nanos kLongestReturn = 100 * kMicrosecond;
constexpr Nanos kLongQueue = 1000 * kMicrosecond;
// Refilling the CPU's caches after a large pageable copy takes at most this, or a tenth of the
// copy.
constexpr Nanos kLongestRefill = 1000 * kMicrosecond;

// An operation, in the trace's own terms.
struct Draft {
  v1::OperationKind kind;
  const Activity* activity;
  Nanos host = 0;
  Nanos profiler = 0;
  Nanos pageable = 0;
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

class ProfileBuilder {
 public:
  ProfileBuilder(const Trace& trace, const CallSequence& sequence, const Step& step)
      : trace_(trace),
        sequence_(sequence),
        activities_(sequence.activities),
        step_(step),
        cursor_(step.host_start) {
    std::tie(first_, last_) = ActivitiesOf(step, sequence);
    for (const Range& range : trace.ranges) {
      if (range.start >= step.host_start && range.start < step.host_end)
        range_costs_.emplace_back(
            range.start, range.kind >= RangeKind::kSourceLine ? kPythonCallCost : kOperatorCost);
    }
    std::ranges::sort(range_costs_);
  }

  v1::Profile Build() {
    v1::Profile profile;
    FindDependencies();
    Nanos end = step_.host_end;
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
    profile.set_step_seconds(Seconds(
        profile.partial() ? std::max({end - step_.host_start, gpu_end_ - step_.start, Nanos{1}})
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
    cursor_ = std::max(cursor_, activity.start);
    if (work == nullptr) return AddWait(draft, awaited->second);

    gpu_end_ = std::max(gpu_end_, work->end);
    // A slow call behind a long queue was waiting for room in it, which is not the host's work.
    if (!work->pageable && work->start > activity.end + kLongQueue)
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
    } else {
      Push(draft);
    }
    drafted_[place] = drafts_.size() - 1;
    if (draft.kind == v1::OPERATION_KIND_KERNEL) return;
    const bool blocking = activity.kind == CallKind::kBlockingCopy;
    Return(activity, blocking || work->pageable ? work->end : activity.start);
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
        activity.is_copy() && activity.work->pageable && activity.work->bytes >= kMiB;
    const Nanos end = large_pageable
                          ? activity.end
                          : std::min(activity.end, std::max(due, activity.start) + kLongestReturn);
    cursor_ = std::max(cursor_, end);
  }

  void Push(Draft draft) {
    draft.host += std::exchange(owed_.host, 0);
    draft.profiler += std::exchange(owed_.profiler, 0);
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
    // What the same gap takes while the caches are warm, where the step shows that.
    std::map<v1::OperationKind, std::vector<Nanos>> warm;
    for (size_t i = 0; i < drafts_.size(); ++i) {
      const Activity* copy = CopyBefore(i);
      if (copy != nullptr && copy->work->bytes <= kSmallCopyBytes)
        warm[drafts_[i].kind].push_back(drafts_[i].host - drafts_[i].profiler);
    }
    for (auto& [kind, gaps] : warm) std::ranges::sort(gaps);
    for (size_t i = 0; i < drafts_.size(); ++i) {
      Draft& draft = drafts_[i];
      const Nanos gap = draft.host - draft.profiler;
      const Activity* copy = CopyBefore(i);
      if (copy != nullptr && copy->fresh) {
        draft.pageable = MostFreeingTime(*copy, sequence_.framework);
      } else if (copy != nullptr && copy->work->pageable && copy->work->bytes >= kMiB &&
                 warm.contains(draft.kind)) {
        const std::vector<Nanos>& gaps = warm[draft.kind];
        draft.pageable =
            std::clamp<Nanos>(gap - gaps[gaps.size() / 2], 0,
                              std::min(kLongestRefill, (copy->end - copy->start) / 10));
      }
      if (draft.kind == v1::OPERATION_KIND_SEND) draft.pageable += draft.activity->staging;
      draft.pageable = std::min(draft.pageable, gap);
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
      operation.set_gpu_seconds(Seconds(draft.gpu));
      if (draft.stream)
        operation.set_stream(
            streams.try_emplace(*draft.stream, streams.size() % kMostProfileStreams).first->second);
      if (const auto source = drafted_.find(draft.awaits.value_or(SIZE_MAX));
          source != drafted_.end()) {
        const size_t after = i + (draft.awaits_last_step ? drafts_.size() : 0) - source->second;
        operation.set_after(static_cast<uint32_t>(after));
      }
      if (draft.kind != v1::OPERATION_KIND_SEND && draft.kind != v1::OPERATION_KIND_RECEIVE)
        continue;
      operation.set_bytes(draft.activity->work->bytes);
      operation.set_memory(draft.activity->work->pageable ? v1::MEMORY_PAGEABLE
                                                          : v1::MEMORY_PINNED);
      operation.set_fresh(draft.activity->fresh);
      operation.set_staged_by_framework(draft.activity->staging > 0);
    }
  }

  const Trace& trace_;
  const CallSequence& sequence_;
  const std::vector<Activity>& activities_;
  const Step step_;
  // The host's time is accounted for up to here.
  Nanos cursor_;
  Nanos gpu_end_ = 0;
  size_t first_ = 0;
  size_t last_ = 0;
  std::vector<std::pair<Nanos, Nanos>> range_costs_;
  size_t next_range_ = 0;
  Nanos group_span_ = 0;
  // By an activity's place: what it waits for, whether anything waits for it, and its draft.
  std::map<size_t, size_t> awaited_;
  std::set<size_t> sources_;
  std::map<size_t, size_t> drafted_;
  // The place of each stream's latest work.
  std::map<uint32_t, size_t> latest_;
  std::vector<Draft> drafts_;
  // The host's time before calls that got no operation of their own.
  Draft owed_{};
};

double CopySeconds(const Step& step, const CallSequence& sequence) {
  double seconds = 0;
  for (size_t i = step.first; i < step.last; ++i) {
    const GpuWork& work = *sequence.activities[sequence.works[i]].work;
    seconds += work.is_copy() ? Seconds(work.end - work.start) : 0;
  }
  return seconds;
}

}  // namespace

v1::Profile ProfileOf(const Trace& trace, const CallSequence& sequence, const Steps& steps) {
  const auto count = static_cast<double>(steps.count);
  const double all_copying = CopySeconds(steps.all, sequence);
  const double missed = all_copying - count * CopySeconds(steps.typical, sequence);
  // As when only every tenth step fetches a result.
  const bool uneven = missed > kUnevenShare * Seconds(steps.all.duration());
  const bool part = uneven || steps.typical.duration() > kLongestReplayed;
  const Step step =
      part ? BusiestPart(uneven ? steps.all : steps.typical, kLongestReplayed, sequence)
           : steps.typical;
  v1::Profile profile = ProfileBuilder(trace, sequence, step).Build();
  const double cut = Seconds(step.duration()) > profile.step_seconds()
                         ? profile.step_seconds() / Seconds(step.duration())
                         : 1;
  profile.set_partial(profile.partial() || part);
  profile.set_loop(steps.loop);
  // A part that has some share of the copying represents the same share of the program's time.
  const double share =
      part && all_copying > 0 ? CopySeconds(step, sequence) / all_copying : 1 / count;
  const double rest = Seconds(steps.all.duration()) * share * cut - profile.step_seconds();
  if (rest > kUnevenShare * profile.step_seconds()) profile.set_rest_seconds(rest);
  return profile;
}

}  // namespace gpuferry::trace
