// Self-contained HTML reports. The findings come first in each.
#pragma once

#include <string>

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

std::string ComparisonPage(const v1::Comparison& comparison, const v1::Run& before,
                           const v1::Run& after);
std::string FleetPage(const v1::FleetReport& report);

}  // namespace gpuferry
