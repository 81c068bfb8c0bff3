#include "preload/accelerator/pinned_memory.h"

#include <algorithm>
#include <atomic>

#include "preload/accelerator/driver.h"
#include "preload/accelerator/helpers.h"
#include "preload/accelerator/memcpy.h"
#include "preload/accelerator/settings.h"

namespace gpuferry::accelerator {
namespace {

// Threads gain nothing on less, and the copy of a piece calls memcpy for its ends.
constexpr size_t kSmallestSpread = 4096;

struct Range {
  std::atomic<const char*> start;
  std::atomic<size_t> bytes;
};

// A range that finds no place is left to libc.
std::array<Range, 1024> ranges;

void Clear(Range& range, const char* start) { range.start.compare_exchange_strong(start, nullptr); }

}  // namespace

bool IsPinned(const char* start, size_t bytes) {
  return std::ranges::any_of(ranges, [&](const Range& range) {
    const char* first = range.start;
    return first != nullptr && start >= first && start + bytes <= first + range.bytes;
  });
}

void AddPinned(char* start, size_t bytes) {
  const size_t smallest = std::max(ProgramSettings().min_bytes(), kSmallestSpread);
  int device = 0;
  if (bytes < smallest || !ProgramSettings().memcpy_on() || InForkedChild() ||
      Driver::Get().cuCtxGetDevice(&device) != kSuccess)
    return;
  try {
    // Now, since memcpy may not start threads.
    if (StartHelpersNear(device).size() == 1) return;
  } catch (const std::exception&) {
    return;
  }
  for (Range& range : ranges) {
    if (const char* none = nullptr; !range.start.compare_exchange_strong(none, start)) continue;
    range.bytes = bytes;
    StartSpreading(smallest);
    return;
  }
}

void RemovePinned(const char* start) {
  for (Range& range : ranges) {
    if (range.start == start) Clear(range, start);
  }
}

void RemoveEndedPinned() {
  for (Range& range : ranges) {
    const char* start = range.start;
    Allocation now;
    if (start != nullptr && (!Driver::Get().LookUp(start, now) || now.type != kHost))
      Clear(range, start);
  }
}

}  // namespace gpuferry::accelerator
