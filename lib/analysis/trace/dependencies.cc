// What waited for what. A trace seldom says, but its times show it.

#include <algorithm>

#include "lib/analysis/trace/call_sequence.h"

namespace gpuferry::trace {
namespace {

// The launch queue holds about a thousand.
constexpr size_t kFarthestBack = 4096;
constexpr size_t kBeyondFirstMatch = 64;
// The host's clock and the GPU's can be this far apart, and one stream wakes another within this.
constexpr Nanos kClockError = 5 * kMicrosecond;
constexpr Nanos kHandOver = 20 * kMicrosecond;

// Of the earlier work that passes the test, the last to end.
template <typename Test>
std::optional<size_t> LastToEnd(size_t place, const std::vector<Activity>& activities, Test test) {
  std::optional<size_t> found;
  size_t limit = place - std::min(place, kFarthestBack);
  for (size_t i = place; i-- > limit;) {
    const GpuWork* work = activities[i].work;
    if (work == nullptr || !test(*work)) continue;
    if (!found) limit = std::max(limit, i - std::min(i, kBeyondFirstMatch));
    if (!found || work->end > activities[*found].work->end) found = i;
  }
  return found;
}

}  // namespace

std::optional<size_t> AwaitedBy(size_t place, const std::vector<Activity>& activities) {
  const Activity& activity = activities[place];
  if (activity.work == nullptr) {
    return LastToEnd(place, activities,
                     [&](const GpuWork& work) { return work.end <= activity.end + kClockError; });
  }
  const GpuWork& own = *activity.work;
  const auto same_stream = [&](const GpuWork& work) { return work.stream == own.stream; };
  Nanos ready = own.pageable() ? activity.start : activity.end;
  const std::optional<size_t> before = LastToEnd(place, activities, same_stream);
  if (before) ready = std::max(ready, activities[*before].work->end);
  const bool held_up = own.start > ready + kHandOver;
  // A kernel needs the input that was sent before it, and a receive the kernel's output, even if
  // they were ready in time.
  const bool needs_data =
      own.kind == WorkKind::kReceive ||
      (!own.is_copy() && !(before == place - 1 && activities[place - 1].is_kernel()));
  if (!held_up && !needs_data) return std::nullopt;
  const std::optional<size_t> other = LastToEnd(place, activities, [&](const GpuWork& work) {
    return !same_stream(work) && work.end <= own.start + kClockError;
  });
  if (!other) return std::nullopt;
  const GpuWork& work = *activities[*other].work;
  const bool its_data = own.is_copy() ? !work.is_copy() : work.kind == WorkKind::kSend;
  return (held_up && own.start - work.end < kHandOver) || (needs_data && its_data) ? other
                                                                                   : std::nullopt;
}

}  // namespace gpuferry::trace
