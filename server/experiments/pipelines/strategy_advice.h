// How to use a strategy, in words and as a sketch of its CUDA calls.
#pragma once

#include <string>

#include "gpuferry/v1/measurement.pb.h"

namespace gpuferry {

// "512x512", or for a workload without a shape "3 MiB".
std::string JobSizeOf(const v1::Measurement& measurement);

// "10 matmul jobs of 512x512".
std::string JobsOf(const v1::Measurement& measurement);

// "lanes with 16 chunks and a ring of 4".
std::string SettingOf(const v1::Measurement& measurement);

// One sentence on how to use the measurement's strategy.
std::string HowTo(const v1::Measurement& measurement);

// The calls that it makes. `pin_first` is for data that starts in pageable memory.
std::string CodeSketchOf(const v1::Measurement& measurement, bool pin_first);

}  // namespace gpuferry
