// Runs with lists of job or stream counts.
#pragma once

#include "server/experiments/core/evidence.h"

namespace gpuferry {

// The measurements of each size or shape, at the most jobs.
std::vector<Results> EachSize(const Results& results);

// How many streams and jobs the pipelines need at the first size.
void ExplainCounts(const Results& results, Findings& findings);

}  // namespace gpuferry
