#include "lib/analysis/trace/call_sequence.h"

#include <algorithm>
#include <map>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/fixes.h"

namespace gpuferry::trace {
namespace {

// A pageable receive is taken to be into fresh pages if it is slower than these: a share of the
// pageable sends' rate, and a rate with and without such sends. Page faults allow 1 to 3 GB/s.
constexpr double kFreshShareOfSends = 0.8;
constexpr double kFreshRateBesideSends = 6e9;
constexpr double kFreshRateAlone = 4.5e9;
// One thread's memcpy runs between these.
constexpr double kFastestStaging = 30e9;
constexpr double kSlowestStaging = 1e9;
// A host that goes on this soon after the GPU ends, having done nothing for longer, was waiting.
constexpr Nanos kWakingTime = 600 * kMicrosecond;

double RateOf(const GpuWork& copy) {
  return static_cast<double>(copy.bytes) / Seconds(std::max<Nanos>(copy.end - copy.start, 1));
}

absl::Status Choose(const Trace& trace, std::optional<uint32_t> device, CallSequence& sequence) {
  std::map<std::pair<uint32_t, uint32_t>, double> busy;
  for (const GpuWork& work : trace.work)
    busy[{work.device, work.process}] += Seconds(work.end - work.start);
  sequence.choices = busy.size();
  double most = -1;
  std::vector<std::string> devices;
  for (const auto& [key, seconds] : busy) {
    if (devices.empty() || devices.back() != std::to_string(key.first))
      devices.push_back(std::to_string(key.first));
    if (device.value_or(key.first) != key.first || seconds <= most) continue;
    most = seconds;
    std::tie(sequence.device, sequence.process) = key;
  }
  if (most >= 0) return absl::OkStatus();
  return BadInput("--device: the trace has no GPU {}, only {}", *device, ListInWords(devices));
}

auto KeyOf(const CudaCall& call) { return std::pair(call.process, call.correlation); }

// PyTorch's profiler names no process for GPU work, and merged ranks reuse correlation numbers.
// Each GPU goes to the process whose calls most often come last before its work.
void AssignProcesses(Trace& trace) {
  constexpr size_t kMostSamples = 1000;
  const size_t stride = trace.work.size() / kMostSamples + 1;
  // By the samples' correlation numbers: the process that made such a call at each time.
  std::map<uint32_t, std::map<Nanos, uint32_t>> callers;
  for (size_t i = 0; i < trace.work.size(); i += stride) callers[trace.work[i].correlation];
  for (const CudaCall& call : trace.calls) {
    if (const auto sampled = callers.find(call.correlation); sampled != callers.end())
      sampled->second.emplace(call.start, call.process);
  }
  std::map<uint32_t, std::map<uint32_t, size_t>> votes;
  for (size_t i = 0; i < trace.work.size(); i += stride) {
    const GpuWork& work = trace.work[i];
    const std::map<Nanos, uint32_t>& calls = callers[work.correlation];
    if (const auto next = calls.upper_bound(work.end); next != calls.begin())
      ++votes[work.device][std::prev(next)->second];
  }
  std::map<uint32_t, uint32_t> owners;
  for (const auto& [device, counts] : votes)
    owners[device] =
        std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; })->first;
  const bool alone =
      !trace.calls.empty() && trace.calls.front().process == trace.calls.back().process;
  for (GpuWork& work : trace.work)
    work.process = alone ? trace.calls.front().process : owners[work.device];
}

Activity ActivityOf(const GpuWork& work, const std::deque<CudaCall>& calls) {
  const std::pair key(work.process, work.correlation);
  const auto call = std::ranges::lower_bound(calls, key, {}, KeyOf);
  // The two clocks can be a little apart.
  if (work.correlation != 0 && call != calls.end() && KeyOf(*call) == key &&
      call->start <= work.end + 1000 * kMicrosecond)
    return {.work = &work,
            .start = call->start,
            .end = call->end,
            .thread = call->thread,
            .kind = call->kind};
  return {.work = &work,
          .start = work.start,
          .end = work.pageable ? work.end : work.start,
          .has_call = false};
}

// A wait holds the program up only if no other thread goes on queueing work meanwhile.
void AddWaits(const Trace& trace, CallSequence& sequence) {
  std::vector<Activity>& activities = sequence.activities;
  const auto queued = static_cast<std::ptrdiff_t>(activities.size());
  const CudaCall* previous = nullptr;
  for (const CudaCall& call : trace.calls) {
    const CudaCall* outer = std::exchange(previous, &call);
    if (call.process != sequence.process || call.start < trace.work_cutoff ||
        (call.kind != CallKind::kWait && call.kind != CallKind::kDeviceWait) ||
        (outer != nullptr && call.correlation != 0 && KeyOf(*outer) == KeyOf(call)))
      continue;
    const auto end = activities.begin() + queued;
    const auto next =
        std::ranges::upper_bound(activities.begin(), end, call.start, {}, &Activity::start);
    if (next != end && next->start < call.end && next->has_call) continue;
    activities.push_back(
        {.start = call.start, .end = call.end, .thread = call.thread, .kind = call.kind});
  }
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

void MarkFreshReceives(std::vector<Activity>& activities) {
  const auto is_large = [](const Activity& each, WorkKind kind) {
    return each.is_copy() && each.work->kind == kind && each.work->pageable &&
           each.work->bytes >= kMiB;
  };
  uint64_t largest = 0;
  for (const Activity& each : activities) {
    if (is_large(each, WorkKind::kReceive)) largest = std::max(largest, each.work->bytes);
  }
  // Much smaller sends run at another rate.
  std::vector<double> send_rates;
  for (const Activity& each : activities) {
    if (is_large(each, WorkKind::kSend) && each.work->bytes >= largest / 8)
      send_rates.push_back(RateOf(*each.work));
  }
  double limit = kFreshRateAlone;
  if (!send_rates.empty()) {
    const auto middle = send_rates.begin() + std::ssize(send_rates) / 2;
    std::ranges::nth_element(send_rates, middle);
    limit = std::min(kFreshRateBesideSends, kFreshShareOfSends * *middle);
  }
  for (Activity& each : activities)
    each.fresh = is_large(each, WorkKind::kReceive) && RateOf(*each.work) < limit;
}

// CuPy and JAX ask whether the data is pinned, and if it is not, copy it to their own pinned memory
// before their next call.
void MarkStagedSends(const Trace& trace, CallSequence& sequence) {
  std::vector<std::pair<Nanos, const CudaCall*>> calls;
  for (const CudaCall& call : trace.calls) {
    if (call.process == sequence.process) calls.emplace_back(call.start, &call);
  }
  std::ranges::sort(calls);
  size_t next = 0;
  for (Activity& each : sequence.activities) {
    Nanos longest = 0;
    for (; next + 1 < calls.size() && calls[next].first < each.start; ++next) {
      const CudaCall& call = *calls[next].second;
      if (call.kind == CallKind::kPointerQuery)
        longest = std::max(longest, calls[next + 1].first - call.end);
    }
    if (!each.is_copy() || each.work->kind != WorkKind::kSend || each.work->pageable ||
        each.work->bytes <= kSmallCopyBytes)
      continue;
    const double nanobytes = static_cast<double>(each.work->bytes) * 1e9;
    if (static_cast<double>(longest) > nanobytes / kFastestStaging)
      each.staging = std::min(longest, static_cast<Nanos>(nanobytes / kSlowestStaging));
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

void SortByCall(std::vector<Activity>& activities) {
  const auto order = [](const Activity& each) {
    return std::pair(each.start, each.work == nullptr ? INT64_MAX : each.work->start);
  };
  std::ranges::sort(activities, {}, order);
}

}  // namespace

absl::StatusOr<CallSequence> SequenceOf(Trace& trace, std::optional<uint32_t> device,
                                        v1::Framework framework) {
  CallSequence sequence{.framework = framework};
  // A runtime call comes before the driver's calls within it, which share its number.
  std::ranges::sort(trace.calls, {}, [](const CudaCall& call) {
    return std::tuple(call.process, call.correlation, call.start);
  });
  if (trace.profiler == Profiler::kPyTorch) AssignProcesses(trace);
  RETURN_IF_ERROR(Choose(trace, device, sequence));
  std::vector<Activity>& activities = sequence.activities;
  activities.reserve(trace.work.size() + trace.calls.size());
  for (const GpuWork& work : trace.work) {
    if (work.process == sequence.process && work.device == sequence.device)
      activities.push_back(ActivityOf(work, trace.calls));
  }
  BackdateBacklog(activities);
  SortByCall(activities);
  AddWaits(trace, sequence);
  SortByCall(activities);
  if (framework == v1::FRAMEWORK_JAX) {
    AddUnseenWaits(activities);
    SortByCall(activities);
  }
  MarkFreshReceives(activities);
  if (framework == v1::FRAMEWORK_CUPY || framework == v1::FRAMEWORK_JAX)
    MarkStagedSends(trace, sequence);
  for (size_t i = 0; i < activities.size(); ++i) {
    if (activities[i].work != nullptr) sequence.works.push_back(static_cast<uint32_t>(i));
  }
  return sequence;
}

// It is estimated as a share of the copy's time, since both scale with the host's speed.
Nanos MostFreeingTime(const Activity& receive, v1::Framework framework) {
  return (receive.work->end - receive.work->start) / (UsesHugePages(framework) ? 33 : 20);
}

}  // namespace gpuferry::trace
