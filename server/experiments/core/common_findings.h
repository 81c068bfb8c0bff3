// Findings that several experiments give.
#pragma once

#include "server/experiments/core/evidence.h"

namespace gpuferry {

// Reasons to doubt the figures.
void ExplainQuality(const Evidence& evidence, Findings& findings);

// Says how many streams or jobs it takes to reach the best rate, as "streams_needed" or
// "jobs_needed". `curve` is one case at rising counts, and `what` names it. A single point says
// nothing. Buffers are the streams of a strategy that has a ring.
enum class Count { kStreams, kBuffers, kJobs };
void ExplainCurve(const Results& curve, Count counted, const std::string& what, Findings& findings);

}  // namespace gpuferry
