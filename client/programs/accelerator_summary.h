// What the accelerator did, in words.
#pragma once

#include <string>

#include "lib/output/document/grid.h"
#include "preload/accelerator/settings.h"
#include "preload/accelerator/tally.h"

namespace gpuferry {

// How much was sped up and at what rate, or why nothing was.
std::string SummaryLine(const accelerator::Tally& tally, const accelerator::Settings& settings);

// A row for each outcome that there was.
output::Grid SummaryGrid(const accelerator::Tally& tally, const accelerator::Settings& settings);

}  // namespace gpuferry
