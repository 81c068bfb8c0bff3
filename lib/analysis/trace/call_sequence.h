// What one process asked of one GPU, in the order of its calls.
#pragma once

#include <optional>
#include <vector>

#include "gpuferry/v1/terms.pb.h"
#include "lib/analysis/trace/trace.h"

namespace gpuferry::trace {

// A call that queued GPU work, or waited for it.
struct Activity {
  // Null for a wait.
  const GpuWork* work = nullptr;
  // The call's times. Without a call, they are made up from the work's.
  Nanos start = 0;
  Nanos end = 0;
  // Before a send: the time in which the framework copied its data to pinned memory.
  Nanos staging = 0;
  uint32_t thread = 0;
  CallKind kind = CallKind::kQueue;
  bool has_call = true;
  // A receive so slow that it must have faulted its pages in.
  bool fresh = false;

  bool is_copy() const { return work != nullptr && work->is_copy(); }
  bool is_kernel() const { return work != nullptr && !work->is_copy(); }
};

// It refers to the trace.
struct CallSequence {
  uint32_t process = 0;
  uint32_t device = 0;
  // How many pairs of process and GPU the trace has.
  size_t choices = 0;
  v1::Framework framework = v1::FRAMEWORK_CUDA;
  std::vector<Activity> activities;
  // The places in `activities` of those that have work.
  std::vector<uint32_t> works;
};

// Of the busiest process and GPU, or the busiest on `device`. It sorts the trace's calls.
absl::StatusOr<CallSequence> SequenceOf(Trace& trace, std::optional<uint32_t> device,
                                        v1::Framework framework);

// The most time that freeing the pages of this fresh receive can have taken.
Nanos MostFreeingTime(const Activity& receive, v1::Framework framework);

// The place of the earlier activity whose work this one waited for. For GPU work, only one on
// another stream counts.
std::optional<size_t> AwaitedBy(size_t place, const std::vector<Activity>& activities);

}  // namespace gpuferry::trace
