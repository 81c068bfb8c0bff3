// One event of a Chrome trace, and what it means in PyTorch's profiler since 2021 and in ours.
#pragma once

#include <optional>

#include "lib/analysis/trace/trace.h"

namespace gpuferry::trace {

// Its fields as text, since each may be a number or a string.
struct ChromeEvent {
  void Clear();

  std::string phase, category, name, pid, tid, time, duration;
  // From "args".
  std::string process, device, stream, correlation, bytes, call_stack;
};

void AddEvent(const ChromeEvent& event, Trace& trace);

}  // namespace gpuferry::trace
