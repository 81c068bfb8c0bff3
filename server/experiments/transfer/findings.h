#pragma once

#include "server/experiments/core/evidence.h"

namespace gpuferry {

// Peak bandwidth, latency, duplex, and what pinning and staging gain.
void ExplainTransfer(const Evidence& evidence, Findings& findings);

}  // namespace gpuferry
