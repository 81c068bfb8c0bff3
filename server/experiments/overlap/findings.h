#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

// The measurements of one size or shape and one kernel, at the most jobs. Each pointer may be null.
struct SizeResults {
  explicit SizeResults(const Results& size);

  // Those that the tuner made, those of streams on pageable memory, and the others.
  Results tuning;
  Results unpinned;
  Results results;
  // The fastest of the others, and the fastest of those that overlap their phases.
  const v1::Measurement* best;
  const v1::Measurement* pipeline;
  const v1::Measurement* pageable;
  const v1::Measurement* pinned;
  const v1::Measurement* mapped;

  // The setting to use: a simpler one, unless it is clearly slower.
  const v1::Measurement& Advised() const;
};
std::vector<SizeResults> EachSize(const Results& results);

// How to use the advised setting. Empty where another finding has better advice.
std::string AdviceOn(const SizeResults& size);
// For one job cut into chunks: how many it needs, and what limits their gain.
void ExplainBestChunks(const SizeResults& size, Findings& findings);
void ExplainFloor(const SizeResults& size, Findings& findings);
// What streams gain from pageable memory.
void ExplainUnpinned(const SizeResults& size, Findings& findings);

// The fastest strategy, the bottleneck, and how close the pipeline comes to its model.
void ExplainOverlap(const Evidence& evidence, Findings& findings);
Answer AnswerOverlap(const GpuOutcome& gpu);

}  // namespace gpuferry
