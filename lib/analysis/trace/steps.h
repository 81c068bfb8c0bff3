// Finds the steps of a program's main loop.
#pragma once

#include "gpuferry/v1/profile.pb.h"
#include "lib/analysis/trace/call_sequence.h"

namespace gpuferry::trace {

struct Step {
  // Places in CallSequence::works.
  size_t first = 0;
  size_t last = 0;
  // From its first call to the next step's.
  Nanos host_start = 0;
  Nanos host_end = 0;
  // The same times, unless the host runs far ahead. Then these are when the GPU did its work.
  Nanos start = 0;
  Nanos end = 0;
  // Whether it lasts until its own work is done, with no next step to overlap.
  bool drains = false;

  Nanos duration() const { return end - start; }
};

struct Steps {
  // From the first steady step to the last.
  Step all;
  size_t count = 1;
  bool loop = false;
  // Their share of the time from the trace's first call to the end of its work.
  double share = 1;
  // Copies before and after them that are unlike their own.
  double other_copy_seconds = 0;
  // The one of median duration.
  Step typical;
};

// By the profiler's own marks, or else by the repeats in the GPU's work. A program with no loop is
// one step.
Steps FindSteps(const Trace& trace, const CallSequence& sequence);

// The stretch of at most `longest` that has the most copying. It has some work, however long.
Step BusiestPart(const Step& step, Nanos longest, const CallSequence& sequence);

// A step's places in CallSequence::activities.
std::pair<size_t, size_t> ActivitiesOf(const Step& step, const CallSequence& sequence);

// The typical step, as the timings and sizes that are sent to the daemon.
v1::Profile ProfileOf(const Trace& trace, const CallSequence& sequence, const Steps& steps);

}  // namespace gpuferry::trace
