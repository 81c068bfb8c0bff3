// Accounts for every moment of a recording: the GPU runs a kernel, or else copies, or else is idle.
#pragma once

#include <span>
#include <vector>

#include "lib/analysis/trace/call_sequence.h"

namespace gpuferry::trace {

// A set of times.
class Intervals {
 public:
  Intervals() = default;
  explicit Intervals(std::vector<Span> spans);

  // How much of the span is in the set.
  Nanos Within(Span span) const;
  // The parts of the span that are not.
  std::vector<Span> GapsIn(Span span) const;
  const std::vector<Span>& spans() const { return spans_; }

 private:
  // Those that overlap the span.
  std::span<const Span> Touching(Span span) const;

  // In order, and apart.
  std::vector<Span> spans_;
};

// The time that a copy takes: from when it could start, until the host is done with its data.
struct CopySpan {
  Span span;
  const Activity* copy = nullptr;
};

// When a copy could start. Until then, its call waits for earlier work.
Nanos ReadyTime(const Activity& copy);
bool IsSmall(const Activity& copy);

// It refers to the sequence.
struct Timeline {
  Timeline(const Trace& trace, const CallSequence& sequence);

  // The part of a copy's time within `span` in which no kernel ran, or one waited for its pages.
  Nanos Exposed(const CopySpan& copy, Span span) const;
  Nanos Idle(Span span) const { return span.duration() - busy.Within(span); }

  // From the first call to the end of the last work.
  Span whole;
  Intervals kernels;
  // The kernels that are not NCCL's.
  Intervals computing;
  // In order, and apart.
  std::vector<CopySpan> copies;
  // The kernels and the copies.
  Intervals busy;
  // When some thread was in a call that waits for the GPU's earlier work.
  Intervals waiting;
};

// How long a call waited for earlier work, from its start.
Nanos WaitingTime(const Activity& activity);

}  // namespace gpuferry::trace
