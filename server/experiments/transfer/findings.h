#pragma once

#include "server/experiments/core/answer.h"

namespace gpuferry {

// Peak bandwidth, latency, duplex, and what pinning and staging gain.
void ExplainTransfer(const Evidence& evidence, Findings& findings);
Answer AnswerTransfer(const v1::Run& run);

// "pinned memory", "pinned memory and the copy kernel", or "the copy engine".
std::string MethodInWords(const v1::Measurement& m);

}  // namespace gpuferry
