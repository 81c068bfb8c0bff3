// The CPU against the GPU at one workload, type, size and number of iterations.
#pragma once

#include "server/experiments/core/evidence.h"

namespace gpuferry {

bool IsCpu(const v1::Measurement& m);
bool IsFresh(v1::Allocation allocation);
// "float32 add".
std::string WorkInWords(const v1::Measurement& m);

struct OffloadPoint {
  explicit OffloadPoint(const Results& cases);

  bool Wins(const v1::Measurement* gpu) const {
    return gpu != nullptr && cpu != nullptr && IsClearlyFaster(*gpu, *cpu);
  }
  bool Loses(const v1::Measurement* gpu) const {
    return gpu != nullptr && cpu != nullptr && IsClearlyFaster(*cpu, *gpu);
  }
  uint64_t elements() const { return results.front().elements(); }

  Results results;
  const v1::Measurement* cpu;
  const v1::Measurement* pinned;
  const v1::Measurement* resident;
  // With the inputs on the host: the fastest strategy, and the naive one.
  const v1::Measurement* best;
  const v1::Measurement* plain;
};

std::vector<OffloadPoint> PointsOf(const Results& results, const std::string& axis);

// The cases that allocate their output once, or else in the first way.
Results WithOneAllocation(const Results& results);

struct LossReason {
  std::string_view name;
  std::string_view in_brief;
  std::string_view words;
  std::string_view advice;
};

// Why the naive strategy loses to the CPU, or null if it does not. `smallest` is the same series at
// its smallest size, and `all` has the other types.
const LossReason* ReasonForLoss(const OffloadPoint& point, const OffloadPoint& smallest,
                                const Results& all);

}  // namespace gpuferry
