#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

// Peak bandwidth, latency, duplex, and what pinning and staging gain.
void ExplainTransfer(const Evidence& evidence, Findings& findings);
Answer AnswerTransfer(const v1::Run& run);

}  // namespace gpuferry
