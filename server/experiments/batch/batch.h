// Many small copies, made in several ways.
#pragma once

#include "server/experiments/core/experiment.h"

namespace gpuferry {

struct Pieces {
  uint32_t count = 0;
  uint64_t bytes = 0;

  // From the start of one to the start of the next in host memory, which always leaves a gap.
  uint64_t Pitch() const { return (bytes / 256 + 1) * 256; }
  uint64_t PackedBytes() const { return count * bytes; }
  uint64_t SpreadBytes() const { return count * Pitch(); }
};

inline constexpr const char* kUnreachableMemory = "a kernel cannot reach pageable memory";

absl::Status MeasureBatches(const v1::RunSpec& run, RunContext& context);

void ExplainBatch(const Evidence& evidence, Findings& findings);
Answer AnswerBatch(const GpuOutcome& gpu);

}  // namespace gpuferry
