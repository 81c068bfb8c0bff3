// What `top` and `fleet top` show.
#pragma once

#include "gpuferry/v1/fleet.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

inline constexpr const char* kWireNotice =
    "Rates are GB/s on the wire, with the packets' headers, over up to 5 s.";

Document DocumentOf(const v1::Traffic& reading, const LayoutLimits& limits);
Document DocumentOf(const v1::FleetTraffic& fleet, const LayoutLimits& limits);

// "python3 (ada, job 1234)", for each of its processes.
std::string ProcessesInWords(const v1::GpuTraffic& gpu);

// Each is empty for a GPU that has no such figure.
Cell RateCell(const v1::GpuTraffic& gpu, bool h2d);
Cell ShareCell(const v1::GpuTraffic& gpu);
Colour ColourOf(v1::TrafficState state);

}  // namespace gpuferry::output
