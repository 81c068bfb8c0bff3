#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

bool IsCpu(const v1::Measurement& m);
// "float32 add".
std::string WorkInWords(const v1::Measurement& m);

// The CPU against the GPU at one workload, type, size and number of iterations.
struct OffloadPoint {
  explicit OffloadPoint(const Results& cases);

  bool Wins(const v1::Measurement* gpu) const { return IsClearlyFaster(gpu, cpu); }
  bool Loses(const v1::Measurement* gpu) const { return IsClearlyFaster(cpu, gpu); }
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

// A sentence on the kernel alone against the CPU, for a point that has both.
std::string ResidentInWords(const OffloadPoint& point);

// The cases that allocate their output once, or else in the first way.
Results WithOneAllocation(const Results& results);

struct LossReason {
  const char* name;
  std::string_view in_brief;
  std::string_view words;
  std::string_view advice;
};

// Why the naive strategy loses to the CPU, or null if it does not. `smallest` is the same series at
// its smallest size, and `all` has the other types.
const LossReason* ReasonForLoss(const OffloadPoint& point, const OffloadPoint& smallest,
                                const Results& all);

// Whether the GPU beats the CPU, from what size, and why it loses where it does.
void ExplainOffload(const Evidence& evidence, Findings& findings);
Answer AnswerOffload(const GpuOutcome& gpu);

}  // namespace gpuferry
