// What the host did for a copy beside its call. A trace does not say, but its times show it.

#include <algorithm>
#include <cmath>

#include "lib/analysis/trace/call_sequence.h"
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
// Any one staging takes at most this many times as long as the program's usual rate gives.
constexpr double kStagingSpread = 1.3;

double RateOf(const GpuWork& copy) {
  return static_cast<double>(copy.bytes) / Seconds(std::max<Nanos>(copy.end - copy.start, 1));
}

Nanos TimeAt(double rate, const Activity& copy) {
  return static_cast<Nanos>(static_cast<double>(copy.work->bytes) * 1e9 / rate);
}

double Median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

bool CouldBeStaged(const Activity& each, WorkKind kind) {
  return each.is(kind) && each.work->host == HostSide::kPinned &&
         each.work->bytes > kSmallCopyBytes;
}

void MarkFreshReceives(std::vector<Activity>& activities) {
  const auto is_large = [](const Activity& each, WorkKind kind) {
    return each.is(kind) && each.work->host == HostSide::kPageable && each.work->bytes >= kMiB;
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
  const double limit =
      send_rates.empty() ? kFreshRateAlone
                         : std::min(kFreshRateBesideSends, kFreshShareOfSends * Median(send_rates));
  for (Activity& each : activities)
    each.fresh = is_large(each, WorkKind::kReceive) && RateOf(*each.work) < limit;
}

// CuPy and JAX ask whether the data is pinned, and if it is not, copy it to their own pinned memory
// before their next call.
void MarkSendsAfterQueries(const Trace& trace, CallSequence& sequence) {
  std::vector<std::pair<Nanos, const CudaCall*>> calls;
  for (const CudaCall& call : trace.calls) {
    if (call.process == sequence.rank.process) calls.emplace_back(call.start, &call);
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
    if (CouldBeStaged(each, WorkKind::kSend) && longest > TimeAt(kFastestStaging, each))
      each.staging = std::min(longest, TimeAt(kSlowestStaging, each));
  }
}

// safetensors asks nothing. But the host's time before each send grows with its size, at the rate
// of one thread's memcpy. Returns whether it does.
bool MarkSendsAfterProportionalGaps(std::vector<Activity>& activities) {
  constexpr size_t kFewest = 6;
  struct Send {
    Activity* activity;
    double bytes;
    double gap;
  };
  std::vector<Send> sends;
  for (size_t i = 1; i < activities.size(); ++i) {
    Activity& each = activities[i];
    if (CouldBeStaged(each, WorkKind::kSend) && each.has_call && each.work->bytes >= kMiB) {
      sends.push_back({&each, static_cast<double>(each.work->bytes),
                       Seconds(std::max<Nanos>(each.start - activities[i - 1].end, 0))});
    }
  }
  if (sends.size() < kFewest) return false;
  std::ranges::sort(sends, {}, &Send::bytes);
  const auto median_of_third = [&](size_t first, double Send::*field) {
    std::vector<double> values;
    for (size_t i = first; i < first + sends.size() / 3; ++i) values.push_back(sends[i].*field);
    return Median(values);
  };
  const size_t upper = sends.size() - sends.size() / 3;
  const double small = median_of_third(0, &Send::bytes);
  const double large = median_of_third(upper, &Send::bytes);
  const double small_gap = median_of_third(0, &Send::gap);
  const double large_gap = median_of_third(upper, &Send::gap);
  // It is not quite 1, since memcpy changes its method with the size.
  const double exponent = std::log(large_gap / small_gap) / std::log(large / small);
  const double rate = large / large_gap;
  if (!(large >= 1.5 * small && std::abs(exponent - 1) <= 0.6 && rate >= kSlowestStaging &&
        rate <= kFastestStaging))
    return false;
  const double slowest = std::min(rate, small / small_gap) / kStagingSpread;
  for (const Send& send : sends)
    send.activity->staging =
        std::min(static_cast<Nanos>(send.gap * 1e9), TimeAt(slowest, *send.activity));
  return true;
}

// JAX also moves each result out of its pinned memory, before the program goes on.
void MarkJaxReceives(std::vector<Activity>& activities) {
  std::vector<double> rates;
  for (const Activity& each : activities) {
    if (each.staging > 0)
      rates.push_back(static_cast<double>(each.work->bytes) / Seconds(each.staging));
  }
  if (rates.empty()) return;
  const double slowest = Median(rates) / kStagingSpread;
  const Activity* next = nullptr;
  for (size_t i = activities.size(); i-- > 0;) {
    Activity& each = activities[i];
    const Nanos gap = next != nullptr && each.work != nullptr ? next->begin() - each.work->end : 0;
    if (CouldBeStaged(each, WorkKind::kReceive) && gap > TimeAt(kFastestStaging, each))
      each.staging = std::min(gap, TimeAt(slowest, each));
    if (each.work != nullptr) next = &each;
  }
}

// The accelerator says when it made a library's memcpy, which belongs to the next send or to the
// last receive.
void MarkAcceleratedStaging(const Trace& trace, CallSequence& sequence) {
  for (const WorkKind kind : {WorkKind::kSend, WorkKind::kReceive}) {
    std::vector<Activity*> copies;
    for (Activity& each : sequence.activities) {
      if (CouldBeStaged(each, kind)) copies.push_back(&each);
    }
    for (const Acceleration& each : trace.accelerations) {
      if (!each.memcpy || each.kind != kind || each.process != sequence.rank.process) continue;
      const auto next = std::ranges::lower_bound(copies, each.span.start, {}, &Activity::start);
      if (next == (kind == WorkKind::kSend ? copies.end() : copies.begin())) continue;
      Activity& copy = **(kind == WorkKind::kSend ? next : next - 1);
      copy.staging = each.span.duration() + (copy.accelerated ? copy.staging : 0);
      copy.accelerated = true;
    }
  }
}

}  // namespace

void InferHostWork(const Trace& trace, CallSequence& sequence) {
  MarkFreshReceives(sequence.activities);
  if (sequence.framework == v1::FRAMEWORK_CUPY || sequence.framework == v1::FRAMEWORK_JAX) {
    MarkSendsAfterQueries(trace, sequence);
  } else if (sequence.framework == v1::FRAMEWORK_PYTORCH) {
    sequence.staging_is_guessed =
        MarkSendsAfterProportionalGaps(sequence.activities) && trace.accelerations.empty();
  }
  if (sequence.framework == v1::FRAMEWORK_JAX) MarkJaxReceives(sequence.activities);
  MarkAcceleratedStaging(trace, sequence);
}

// It is estimated as a share of the copy's time, since both scale with the host's speed.
Nanos MostFreeingTime(const Activity& receive, v1::Framework framework) {
  return (receive.work->end - receive.work->start) / (UsesHugePages(framework) ? 33 : 20);
}

}  // namespace gpuferry::trace
