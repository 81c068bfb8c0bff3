#include "server/experiments/pipelines/candidates.h"

#include <algorithm>

#include "lib/model/cases.h"

namespace gpuferry {
namespace {

template <typename Value>
std::vector<Value> ListOr(const std::vector<Value>& list, Value own) {
  return list.empty() ? std::vector{own} : list;
}

}  // namespace

uint32_t WidthOf(const Candidate& candidate) {
  const Width counts = OverlapStrategyOf(candidate.strategy).width;
  if (counts == Width::kNone) return 1;
  if (candidate.width != 0) return std::min(candidate.width, candidate.jobs);
  return counts == Width::kRing ? std::min(kDefaultRing, candidate.jobs) : candidate.jobs;
}

MemoryKind MemoryOf(const Candidate& candidate) {
  return candidate.memory == v1::MEMORY_PAGEABLE ? MemoryKind::kPageable
                                                 : OverlapStrategyOf(candidate.strategy).memory;
}

bool CanUse(const OverlapStrategy& strategy, v1::Memory memory) {
  const MemoryKind kind = memory == v1::MEMORY_PINNED ? MemoryKind::kPinned : MemoryKind::kPageable;
  return strategy.either_memory || strategy.memory == kind;
}

void AddCandidates(const Sweep& sweep, const Work& work, std::vector<Candidate>& candidates) {
  for (const v1::Strategy name : sweep.strategies) {
    const OverlapStrategy& strategy = OverlapStrategyOf(name);
    for (const v1::Memory memory : ListOr(sweep.memories, v1::MEMORY_UNSPECIFIED)) {
      for (const uint32_t chunks : ListOr(sweep.chunks, work.jobs)) {
        const bool cut = strategy.width != Width::kNone && work.CanSplit(chunks);
        for (const uint32_t width : ListOr(sweep.widths, 0U)) {
          Candidate candidate{name, cut ? chunks : work.jobs, width};
          candidate.width = WidthOf(candidate);
          if (strategy.either_memory) candidate.memory = memory;
          if (std::ranges::count(candidates, candidate) == 0) candidates.push_back(candidate);
        }
      }
    }
  }
}

}  // namespace gpuferry
