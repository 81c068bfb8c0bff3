// A program's step as it would be under a fix.
#pragma once

#include <optional>
#include <vector>

#include "gpuferry/v1/measurement.pb.h"
#include "gpuferry/v1/profile.pb.h"

namespace gpuferry {

// How a copy's host side is handled.
enum class HostMemory { kPinned, kPageable, kStaged };

struct Action {
  // Unspecified if a fix has removed the call, and only the host's time is left.
  v1::OperationKind kind = v1::OPERATION_KIND_UNSPECIFIED;
  double host_seconds = 0;
  double gpu_seconds = 0;
  uint64_t bytes = 0;
  HostMemory memory = HostMemory::kPinned;
  bool fresh = false;
  // Before the call, the accelerator stages this much for a library.
  uint64_t staging_bytes = 0;
  // A send whose data the next step uses.
  bool ahead = false;
  // A receive that the host waits for, as it did when the memory was pageable.
  bool blocking = false;
  // As in v1::Operation.
  std::optional<uint32_t> stream;
  std::optional<uint32_t> after;

  bool is_copy() const {
    return kind == v1::OPERATION_KIND_SEND || kind == v1::OPERATION_KIND_RECEIVE;
  }
};

// An action for each of the profile's operations.
struct StepPlan {
  std::vector<Action> actions;
  // What the program would have to pin, apart from the staged copier's own buffers.
  uint64_t pinned_bytes = 0;
  // Names the plan's measurement.
  v1::Measurement label;
};

// The step as it was recorded, with the profiler's cost.
StepPlan RecordedPlan(const v1::Profile& profile);

// Nothing if the framework does not allow the fix, or the step has nothing that it would change.
std::optional<StepPlan> PlanOf(const v1::Profile& profile, v1::Framework framework, v1::Fix fix);

}  // namespace gpuferry
