#include "lib/analysis/trace/call_sequence.h"

#include <algorithm>
#include <map>

#include "lib/base/units.h"
#include "lib/model/fixes.h"

namespace gpuferry::trace {
namespace {

// A host that goes on this soon after the GPU ends, having done nothing for longer, was waiting.
constexpr Nanos kWakingTime = 600 * kMicrosecond;

auto KeyOf(const CudaCall& call) { return std::pair(call.process, call.correlation); }

Activity ActivityOf(const GpuWork& work, const std::deque<CudaCall>& calls) {
  const std::pair key(work.process, work.correlation);
  const auto call = std::ranges::lower_bound(calls, key, {}, KeyOf);
  const bool accelerated = work.host == HostSide::kAccelerated;
  // The two clocks can be a little apart.
  if (work.correlation != 0 && call != calls.end() && KeyOf(*call) == key &&
      call->start <= work.end + 1000 * kMicrosecond)
    return {.work = &work,
            .start = accelerated ? std::min(call->start, work.start) : call->start,
            .end = accelerated ? std::max(call->end, work.end) : call->end,
            .thread = call->thread,
            .kind = call->kind,
            .accelerated = accelerated};
  return {.work = &work,
          .start = work.start,
          .end = work.pageable() ? work.end : work.start,
          .has_call = false};
}

// The accelerator makes a copy as many small pinned ones, with waits between them. This puts the
// program's own copy in their place.
void JoinAcceleratedCopies(Trace& trace) {
  struct Copy {
    Span span;
    // The record of its first piece, which becomes the whole.
    GpuWork* joined = nullptr;
  };
  // By thread and start.
  std::map<std::pair<uint32_t, Nanos>, Copy> copies;
  for (const Acceleration& each : trace.accelerations) {
    if (!each.memcpy) copies[{each.thread, each.span.start}].span = each.span;
  }
  if (copies.empty()) return;
  const auto around = [&](uint32_t thread, Nanos time) -> Copy* {
    const auto next = copies.upper_bound({thread, time});
    if (next == copies.begin()) return nullptr;
    auto& [key, copy] = *std::prev(next);
    return key.first == thread && time <= copy.span.end ? &copy : nullptr;
  };
  for (GpuWork& work : trace.work) {
    if (!work.is_copy() || work.host != HostSide::kPinned) continue;
    const Activity chunk = ActivityOf(work, trace.calls);
    // Its call is the accelerator's own, or the program's around it.
    Copy* const copy = around(chunk.thread, std::clamp(work.start, chunk.start, chunk.end));
    if (copy == nullptr) continue;
    auto& [span, joined] = *copy;
    trace.totals.pageable_bytes = SaturatingAdd(trace.totals.pageable_bytes, work.bytes);
    if (joined == nullptr) {
      joined = &work;
      std::tie(work.start, work.end, work.host) =
          std::tuple(span.start, span.end, HostSide::kAccelerated);
    } else {
      joined->bytes = std::min(joined->bytes + work.bytes, kMostCopyBytes);
      --trace.totals.copies(work.kind);
      work.copies = 0;
    }
  }
  std::erase_if(trace.work, [](const GpuWork& work) { return work.copies == 0; });
  std::erase_if(trace.calls, [&](const CudaCall& call) {
    return call.kind == CallKind::kWait && around(call.thread, call.start) != nullptr;
  });
}

// A wait holds the program up only if no other thread goes on queueing work meanwhile.
void AddWaits(const Trace& trace, CallSequence& sequence) {
  std::vector<Activity>& activities = sequence.activities;
  const auto queued = static_cast<std::ptrdiff_t>(activities.size());
  const auto holds_up = [&](const auto& call) {
    const auto end = activities.begin() + queued;
    const auto next =
        std::ranges::upper_bound(activities.begin(), end, call.start, {}, &Activity::start);
    return next == end || next->start >= call.end || !next->has_call;
  };
  // The time in calls that block: those that hold the program up, and the others.
  double holding = 0;
  double overlapped = 0;
  for (const Activity& each : activities) {
    if (each.has_call && each.blocks())
      (holds_up(each) ? holding : overlapped) += Seconds(each.end - each.start);
  }
  const CudaCall* previous = nullptr;
  for (const CudaCall& call : trace.calls) {
    const CudaCall* outer = std::exchange(previous, &call);
    if (call.process != sequence.rank.process || call.start < trace.work_cutoff ||
        (call.kind != CallKind::kWait && call.kind != CallKind::kDeviceWait) ||
        (outer != nullptr && call.correlation != 0 && KeyOf(*outer) == KeyOf(call)))
      continue;
    const bool held = holds_up(call);
    (held ? holding : overlapped) += Seconds(call.end - call.start);
    if (held)
      activities.push_back(
          {.start = call.start, .end = call.end, .thread = call.thread, .kind = call.kind});
  }
  sequence.threaded = overlapped > holding;
}

// JAX waits on futures that a stream's callback fulfils, which leaves no call.
void AddUnseenWaits(std::vector<Activity>& activities) {
  Nanos gpu_end = 0;
  for (size_t i = 1, count = activities.size(); i < count; ++i) {
    const Activity before = activities[i - 1];
    if (before.work != nullptr) gpu_end = std::max(gpu_end, before.work->end);
    const Nanos next = activities[i].start;
    if (gpu_end > before.end + kWakingTime && gpu_end < next && next - gpu_end < kWakingTime)
      activities.push_back(
          {.start = before.end, .end = gpu_end, .thread = before.thread, .kind = CallKind::kWait});
  }
}

// Work that ran before any with a call was queued before the trace began.
void BackdateBacklog(std::vector<Activity>& activities) {
  Nanos first_call = INT64_MAX;
  Nanos first_work = INT64_MAX;
  for (const Activity& each : activities) {
    if (!each.has_call) continue;
    first_call = std::min(first_call, each.start);
    first_work = std::min(first_work, each.work->start);
  }
  for (Activity& each : activities) {
    if (!each.has_call && each.start > first_call && each.start < first_work)
      each.start = each.end = first_call;
  }
}

// Those before `sorted` are in order already.
void SortByCall(std::vector<Activity>& activities, size_t sorted) {
  const auto order = [](const Activity& each) {
    return std::pair(each.start, each.work == nullptr ? INT64_MAX : each.work->start);
  };
  const auto rest = activities.begin() + static_cast<std::ptrdiff_t>(sorted);
  std::ranges::sort(rest, activities.end(), {}, order);
  std::ranges::inplace_merge(activities, rest, {}, order);
}

}  // namespace

absl::StatusOr<CallSequence> SequenceOf(Trace& trace, std::optional<uint32_t> device,
                                        v1::Framework framework) {
  CallSequence sequence{.framework = framework};
  // A runtime call comes before the driver's calls within it, which share its number.
  std::ranges::sort(trace.calls, {}, [](const CudaCall& call) {
    return std::tuple(call.process, call.correlation, call.start);
  });
  JoinAcceleratedCopies(trace);
  ASSIGN_OR_RETURN(sequence.rank, ChooseRank(trace, device));
  std::vector<Activity>& activities = sequence.activities;
  activities.reserve(trace.work.size() + trace.calls.size());
  for (const GpuWork& work : trace.work) {
    if (work.process != sequence.rank.process || work.device != sequence.rank.device) continue;
    (work.host == HostSide::kFaulted ? sequence.faults : activities)
        .push_back(ActivityOf(work, trace.calls));
  }
  BackdateBacklog(activities);
  SortByCall(activities, 0);
  const size_t works = activities.size();
  AddWaits(trace, sequence);
  SortByCall(activities, works);
  if (framework == v1::FRAMEWORK_JAX) {
    const size_t seen = activities.size();
    AddUnseenWaits(activities);
    SortByCall(activities, seen);
  }
  InferHostWork(trace, sequence);
  for (size_t i = 0; i < activities.size(); ++i) {
    if (activities[i].work != nullptr) sequence.works.push_back(static_cast<uint32_t>(i));
  }
  return sequence;
}

}  // namespace gpuferry::trace
