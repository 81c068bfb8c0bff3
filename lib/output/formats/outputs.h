// Each result in every shape that a format may want. An output refers to its result.
#pragma once

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/fleet.pb.h"
#include "gpuferry/v1/service.pb.h"
#include "lib/output/formats/format.h"

namespace gpuferry::output {

Output OutputOf(const v1::Run& run);
Output OutputOf(const v1::ListRunsResponse& list);
Output OutputOf(const v1::ListChecksResponse& history);
Output OutputOf(const v1::ListDevicesResponse& devices);
Output OutputOf(const v1::Traffic& reading);
Output OutputOf(const v1::RecipeList& list);
// It has no document: as text, health is one line that other programs read.
Output OutputOf(const v1::Health& health);
Output OutputOf(const v1::Comparison& comparison);
Output OutputOf(const v1::FleetChange& change);
// `groups_first` is as for DocumentOf.
Output OutputOf(const v1::FleetReport& report, bool groups_first);
Output OutputOf(const v1::FleetDevices& fleet);
Output OutputOf(const v1::FleetHealth& fleet);
Output OutputOf(const v1::FleetHistory& fleet);
Output OutputOf(const v1::FleetBaselines& fleet);
Output OutputOf(const v1::FleetTraffic& fleet);

}  // namespace gpuferry::output
