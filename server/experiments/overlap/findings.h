#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

// The measurements of one size or shape, at the most jobs. Each pointer may be null.
struct SizeResults {
  explicit SizeResults(const Results& size);

  // Those that the tuner made, and the others.
  Results tuning;
  Results results;
  // The fastest strategy, and the fastest of those that overlap their phases.
  const v1::Measurement* best;
  const v1::Measurement* pipeline;
  const v1::Measurement* pinned;
  const v1::Measurement* mapped;
};
std::vector<SizeResults> EachSize(const Results& results);

// The fastest strategy, the bottleneck, and how close the pipeline comes to its model.
void ExplainOverlap(const Evidence& evidence, Findings& findings);
Answer AnswerOverlap(const GpuOutcome& gpu);

}  // namespace gpuferry
