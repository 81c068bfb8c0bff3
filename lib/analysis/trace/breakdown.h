// What each cost of a stretch of the recording comes to, and where in the program it is spent.
#pragma once

#include <array>
#include <vector>

#include "lib/analysis/trace/timeline.h"

namespace gpuferry::trace {

// Time to attribute to whatever a thread was doing at one moment.
struct Charge {
  Nanos moment = 0;
  Nanos time = 0;
  uint32_t thread = 0;
};

// A place in the program: its operator, annotation and source line.
struct Site {
  // Such as `aten::to at train.py(17): step`.
  std::string text;
  // Of all the charges' time.
  double share = 0;
};

// The sites that the trace names, the costliest first. The trace's ranges have been sorted.
std::vector<Site> SitesOf(const Trace& trace, std::vector<Charge> charges);

// A name from a trace as valid text of a readable length, and demangled.
std::string ShortName(const std::string& name);

// What makes a copy cost what it does. Each copy has one: the first that applies.
enum class CopyCause {
  kFaults,
  kManaged,
  kSmall,
  kAccelerated,
  kFresh,
  kStaged,
  kPageable,
  kPinned
};
inline constexpr size_t kCopyCauses = 8;

struct CopyCost {
  uint64_t count = 0;
  double bytes = 0;
  // From the start of staging to the end of the copy.
  double moving_seconds = 0;
  // While no kernel ran, with its call, its wait, and the freeing of its pages.
  double exposed_seconds = 0;
  std::vector<Site> sites;
};

struct Breakdown {
  double seconds = 0;
  // These five add up to `seconds`. The GPU is idle in short gaps between launches, and in long
  // ones, in which the host either works or waits for work that is not in the trace.
  double kernel_seconds = 0;
  double copy_seconds = 0;
  double short_idle_seconds = 0;
  double long_idle_seconds = 0;
  double blocked_idle_seconds = 0;
  double idle_seconds() const {
    return short_idle_seconds + long_idle_seconds + blocked_idle_seconds;
  }

  // The part of the kernels' time in which only NCCL's ran.
  double communication_seconds = 0;
  uint64_t kernels = 0;
  std::string top_kernel;
  double top_kernel_seconds = 0;

  std::array<CopyCost, kCopyCauses> copies;
  const CopyCost& cost(CopyCause cause) const { return copies.at(static_cast<size_t>(cause)); }
  // That of the copies which the accelerator would take on.
  double acceleratable_seconds = 0;
  std::vector<Site> idle_sites;

  uint64_t waits = 0;
  double waiting_seconds = 0;
  std::vector<Site> wait_sites;

  // cudaMalloc, cudaFree and their like.
  uint64_t allocations = 0;
  double allocating_seconds = 0;
};

// The trace's ranges are in the order of their threads and times.
Breakdown BreakDown(const Trace& trace, const CallSequence& sequence, const Timeline& timeline,
                    Span span);

}  // namespace gpuferry::trace
