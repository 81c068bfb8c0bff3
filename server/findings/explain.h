// Each turns one GPU's measurements into answers. They are pure functions of the evidence.
#pragma once

#include "server/findings/evidence.h"

namespace gpuferry {

void ExplainTransfer(const Evidence& evidence, Findings& findings);
// The part of ExplainTransfer that sets pinned memory against pageable.
void ExplainPinning(const Evidence& evidence, Findings& findings);
void ExplainOverlap(const Evidence& evidence, Findings& findings);
void ExplainOffload(const Evidence& evidence, Findings& findings);
void ExplainFile(const Evidence& evidence, Findings& findings);
void ExplainAdvice(const Evidence& evidence, Findings& findings);
void ExplainCheck(const Evidence& evidence, Findings& findings);
void ExplainTopology(const Evidence& evidence, Findings& findings);

// Reasons to doubt the figures, whatever the experiment.
void ExplainQuality(const Evidence& evidence, Findings& findings);

}  // namespace gpuferry
