#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

// Peak bandwidth, latency, duplex, and what pinning and staging gain.
void ExplainTransfer(const Evidence& evidence, Findings& findings);
Answer AnswerTransfer(const GpuOutcome& gpu);

// Their parts on pinned against pageable memory: the gain, and the size from which pinned wins.
void ExplainPinning(const Results& results, Findings& findings);
void AnswerPinning(const GpuOutcome& gpu, Answer& answer);

}  // namespace gpuferry
