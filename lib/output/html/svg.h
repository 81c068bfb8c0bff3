// Figures as inline SVG, or nothing if there is nothing to draw. Each mark has a title, which a
// browser shows on hover.
#pragma once

#include "lib/output/document/chart.h"
#include "lib/output/document/timelines.h"

namespace gpuferry::output {

std::string SvgOf(const Chart& chart);
std::string SvgOf(const Timelines& timelines);
std::string SvgOf(const TimeSplits& splits);
std::string SvgOf(const Trend& trend);
std::string SvgOf(const Intervals& intervals);
std::string SvgOf(const DotPlot& plot);

}  // namespace gpuferry::output
