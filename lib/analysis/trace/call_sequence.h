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
  // The time in which a library moved the data between the program's memory and its own pinned
  // memory: before a send, or after a receive.
  Nanos staging = 0;
  uint32_t thread = 0;
  CallKind kind = CallKind::kQueue;
  bool has_call = true;
  // A receive so slow that it must have faulted its pages in.
  bool fresh = false;
  // Whether gpuferry's accelerator made the copy, or its staging.
  bool accelerated = false;

  bool is_copy() const { return work != nullptr && work->is_copy(); }
  bool is_kernel() const { return work != nullptr && !work->is_copy(); }
  bool is(WorkKind wanted) const { return work != nullptr && work->kind == wanted; }
  // Whether the call returns only once GPU work is done.
  bool blocks() const {
    return work == nullptr || work->pageable() || kind == CallKind::kBlockingCopy;
  }
  // When the host began on it.
  Nanos begin() const { return start - (is(WorkKind::kSend) ? staging : 0); }
};

// A process, and one of its GPUs.
struct Rank {
  uint32_t process = 0;
  uint32_t device = 0;
  // How many the trace has.
  size_t choices = 0;
  // Whether it was chosen as the one that the others wait for.
  bool straggler = false;
};

// It refers to the trace.
struct CallSequence {
  const Activity& at(size_t place) const { return activities[works[place]]; }

  Rank rank;
  v1::Framework framework = v1::FRAMEWORK_CUDA;
  std::vector<Activity> activities;
  // The places in `activities` of those that have work.
  std::vector<uint32_t> works;
  // Managed memory's page faults, which no call asks for.
  std::vector<Activity> faults;
  // Whether threads mostly go on queueing work while another one waits.
  bool threaded = false;
  // Whether the only sign of staging is that the gaps before sends grow with their size.
  bool staging_is_guessed = false;
};

// It sorts and rewrites the trace's records. `device` limits the choice of a rank.
absl::StatusOr<CallSequence> SequenceOf(Trace& trace, std::optional<uint32_t> device,
                                        v1::Framework framework);

// The rank that the others wait for in NCCL, or else the busiest. The calls have been sorted.
absl::StatusOr<Rank> ChooseRank(Trace& trace, std::optional<uint32_t> device);

// Sets each activity's `staging`, `fresh` and `accelerated`.
void InferHostWork(const Trace& trace, CallSequence& sequence);
// The most time that freeing the pages of this fresh receive can have taken.
Nanos MostFreeingTime(const Activity& receive, v1::Framework framework);

// The place of the earlier activity whose work this one waited for. For GPU work, only one on
// another stream counts.
std::optional<size_t> AwaitedBy(size_t place, const std::vector<Activity>& activities);

}  // namespace gpuferry::trace
