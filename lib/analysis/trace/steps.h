// Finds the steps of a loop in a program's calls.
#pragma once

#include "lib/analysis/trace/call_sequence.h"

namespace gpuferry::trace {

struct Step {
  // Places in CallSequence::works.
  size_t first = 0;
  size_t last = 0;
  // From its first call to the next step's.
  Span host;
  // The same, unless the host runs far ahead. Then it is when the GPU did the step's work.
  Span span;
  // Whether it lasts until its own work is done, with no next step to overlap.
  bool drains = false;
  // Whether a profiler's schedule left out the steps before it.
  bool after_pause = false;

  Nanos duration() const { return span.duration(); }
};

// Those that the profiler marked, in order.
std::vector<Step> MarkedSteps(const Trace& trace, const CallSequence& sequence);
// Those of the longest pattern that repeats in the GPU's work. Of a threaded program, they are the
// steps of its busiest thread.
std::vector<Step> RepeatedSteps(const CallSequence& sequence);

Step MedianStep(std::vector<Step> steps);

}  // namespace gpuferry::trace
