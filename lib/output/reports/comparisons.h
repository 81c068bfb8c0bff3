// The reports on more than one run. Each has what the terminal shows, then charts, then details.
#pragma once

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/run.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

Document ReportOf(const v1::Comparison& comparison, const v1::Run& before, const v1::Run& after);
// `groups_first` is as for DocumentOf.
Document ReportOf(const v1::FleetReport& fleet, bool groups_first);
Document ReportOf(const v1::FleetChange& change);

}  // namespace gpuferry::output
