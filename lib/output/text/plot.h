// Charts in characters. They fit the width, and need neither colour nor Unicode to be read.
#pragma once

#include "lib/output/document/chart.h"
#include "lib/output/runs/timelines.h"
#include "lib/output/text/terminal.h"

namespace gpuferry::output {

std::string PlotChart(const Chart& chart, const Terminal& terminal);

// Serial pinned beside the best pipeline, or the first strategies if there are no such.
std::string PlotTimelines(const Timelines& timelines, const Terminal& terminal);

// One character for each value, from zero to the largest.
std::string Sparkline(const std::vector<double>& values, const Terminal& terminal);

}  // namespace gpuferry::output
