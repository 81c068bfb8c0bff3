#pragma once

#include "client/display/grid.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

// A run's measurements, laid out for its experiment.
std::vector<Grid> ResultTables(const v1::Run& run);

// What tells one curve of a sweep from another, such as "pinned" or "pinned kernel".
std::string VariantOf(const v1::Measurement& measurement);

// What one table or chart of a sweep covers, such as "h2d, async calls, device clock".
std::string SweepOf(const v1::Run& run, const v1::Measurement& measurement);

// "GPU 1: " if the run has several.
std::string GpuPrefix(const v1::Run& run, const v1::Measurement& measurement);

}  // namespace gpuferry
