// Comparisons and fleets as inline SVG. Each is empty if there is nothing to draw.
#pragma once

#include <string>

#include "gpuferry/v1/comparison.pb.h"

namespace gpuferry::output {

// Each case's or group's change, with its uncertainty.
std::string ChangesSvg(const v1::Comparison& comparison);
std::string ChangesSvg(const v1::FleetChange& change);

// Each group's GPUs along the headline rate, with the worst nodes named.
std::string SpreadSvg(const v1::FleetReport& report);
// One run's GPUs among their peers, which stay nameless.
std::string PeersSvg(const v1::FleetReport& report, const std::string& run_id);

}  // namespace gpuferry::output
