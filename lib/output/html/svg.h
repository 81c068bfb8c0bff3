// Charts as inline SVG. Each mark has a title, which a browser shows on hover.
#pragma once

#include "lib/output/document/chart.h"
#include "lib/output/runs/timelines.h"

namespace gpuferry::output {

std::string ChartSvg(const Chart& chart);
std::string TimelinesSvg(const Timelines& timelines);

}  // namespace gpuferry::output
