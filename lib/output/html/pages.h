// Self-contained HTML reports on more than one run. The answer comes first in each.
#pragma once

#include <string>

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry::output {

std::string ComparisonPage(const v1::Comparison& comparison, const v1::Run& before,
                           const v1::Run& after);
// `groups_first` is as for BriefOf.
std::string FleetPage(const v1::FleetReport& report, bool groups_first);
std::string FleetChangePage(const v1::FleetChange& change);

}  // namespace gpuferry::output
