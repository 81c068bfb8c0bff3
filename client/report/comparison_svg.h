// Comparisons and fleets as inline SVG.
#pragma once

#include <string>

#include "gpuferry/v1/comparison.pb.h"

namespace gpuferry {

// Each case's change with its uncertainty.
std::string ChangesSvg(const v1::Comparison& comparison);

// Each group's GPUs along the headline rate, with the outliers named.
std::string SpreadSvg(const v1::FleetReport& report);

}  // namespace gpuferry
