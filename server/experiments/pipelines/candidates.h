// The settings that `overlap`, its search and `advise` try on a piece of work.
#pragma once

#include <vector>

#include "server/experiments/pipelines/strategies.h"

namespace gpuferry {

struct Candidate {
  v1::Strategy strategy;
  uint32_t jobs;
  // Streams or ring slots; 0 for the strategy's default.
  uint32_t width = 0;
  // Unspecified for the strategy's own.
  v1::Memory memory = v1::MEMORY_UNSPECIFIED;

  bool operator==(const Candidate&) const = default;
};

uint32_t WidthOf(const Candidate& candidate);
MemoryKind MemoryOf(const Candidate& candidate);

// Whether the strategy can run on pinned, or on pageable, memory.
bool CanUse(const OverlapStrategy& strategy, v1::Memory memory);

// Every combination of these. An empty list stands for the work's or the strategy's own.
struct Sweep {
  std::vector<v1::Strategy> strategies;
  std::vector<uint32_t> chunks;
  std::vector<uint32_t> widths;
  std::vector<v1::Memory> memories;
};

// Adds those of the sweep's settings that make a difference. The work keeps its own jobs under a
// strategy without streams, and where it cannot be cut into that many chunks.
void AddCandidates(const Sweep& sweep, const Work& work, std::vector<Candidate>& candidates);

}  // namespace gpuferry
