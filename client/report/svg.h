// Charts as inline SVG. Each mark has a title, which a browser shows on hover.
#pragma once

#include "client/display/chart.h"
#include "client/render/timelines.h"

namespace gpuferry {

std::string ChartSvg(const Chart& chart);
std::string TimelinesSvg(const Timelines& timelines);

}  // namespace gpuferry
