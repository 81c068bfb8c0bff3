// One call of a workload, on the CPU or the GPU, as a case for the harness.
#pragma once

#include <span>

#include "server/experiments/harness/harness.h"
#include "server/experiments/workloads/problem.h"

namespace gpuferry {

inline bool IsFresh(v1::Allocation allocation) {
  return allocation == v1::ALLOCATION_FRESH || allocation == v1::ALLOCATION_FRESH_HUGE;
}

class OffloadCall;

struct OffloadStrategy {
  v1::Strategy name;
  // Where the caller's data is, and where the computation reads and writes.
  MemoryKind caller_memory;
  MemoryKind compute_memory;
  void (*run)(OffloadCall& call);
};

std::span<const OffloadStrategy> OffloadStrategies();

// `name` is one of the table's.
const OffloadStrategy& OffloadStrategyOf(v1::Strategy name);

// The case must not outlive `problem`.
absl::StatusOr<Case> OffloadCase(Problem& problem, const Work& work,
                                 const OffloadStrategy& strategy, v1::Allocation allocation);

}  // namespace gpuferry
