// What a list of stream or job counts shows.
#pragma once

#include "server/experiments/core/evidence.h"

namespace gpuferry {

// What a curve counts. Buffers are the streams of a strategy that has a ring.
enum class Count { kStreams, kBuffers, kJobs };

// Says from how many streams or jobs on the rate is at its best, as "streams_needed" or
// "jobs_needed". `curve` is one case at rising counts, and `what` names it. A single point says
// nothing.
void ExplainCurve(const Results& curve, Count counted, const std::string& what, Findings& findings);

}  // namespace gpuferry
