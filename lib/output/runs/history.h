#pragma once

#include "gpuferry/v1/service.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

// One card's checks, oldest first.
using Checks = std::vector<const v1::CheckRecord*>;

// One list for each card, by GPU number, and then from the oldest card to the newest.
std::vector<Checks> ByCard(const v1::ListChecksResponse& history);

// For a report. There must be a check.
Document DocumentOf(const v1::ListChecksResponse& history);

// How the GPUs stand, and when any last went bad and what changed then. A GPU's trend and latest
// checks are shown if it is the only one, or the only one with a bad check, or with `details`.
std::string RenderHistory(const v1::ListChecksResponse& history, const Terminal& terminal,
                          bool details = false);

}  // namespace gpuferry::output
