// Charts as inline SVG. Each mark has a title, which a browser shows on hover.
#pragma once

#include "client/display/chart.h"
#include "client/render/timelines.h"
#include "gpuferry/v1/comparison.pb.h"

namespace gpuferry {

std::string ChartSvg(const Chart& chart);
std::string TimelinesSvg(const Timelines& timelines);

// Each case's change with its uncertainty.
std::string ChangesSvg(const v1::Comparison& comparison);

// Each group's GPUs along the headline rate, with the outliers named.
std::string SpreadSvg(const v1::FleetReport& report);

}  // namespace gpuferry
