// What is sent to a daemon to be replayed: timings and sizes.
#pragma once

#include "gpuferry/v1/profile.pb.h"
#include "lib/analysis/trace/phases.h"

namespace gpuferry::trace {

// A longer stretch would keep the user waiting.
inline constexpr Nanos kLongestReplayed = 3'000'000 * kMicrosecond;

// The typical step, or else the part of the program with the most copying.
v1::Profile ProfileOf(const Trace& trace, const CallSequence& sequence, const Timeline& timeline,
                      const Phases& phases);

// A step, call by call.
v1::Profile ProfileOfCalls(const Trace& trace, const CallSequence& sequence,
                           const Timeline& timeline, const Step& step);
// A span of a threaded program, as the GPU saw it: each large copy, and the kernels beside and
// before it. Empty if it has no large copy.
v1::Profile ProfileOfTimeline(const Timeline& timeline, Span span);
// The large ones of these copies, one straight after the other. Empty if there is none.
v1::Profile ProfileOfCopies(const std::vector<CopySpan>& copies);

// Sets the fields that describe a copy.
void DescribeCopy(const Activity& copy, v1::Operation& operation);

}  // namespace gpuferry::trace
