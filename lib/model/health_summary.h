#pragma once

#include <string>
#include <string_view>

#include "gpuferry/v1/health.pb.h"

namespace gpuferry {

// With its newline, a summary fits the 80 bytes that node-problem-detector keeps.
inline constexpr size_t kMostSummaryBytes = 79;

// "unfit: wrong data (GPU 3); take out of service". The remedy is left out unless all of it fits.
std::string HealthSummary(v1::Fitness fitness, bool simulated, std::string_view why,
                          std::string_view remedy = "");

// "GPU 3 is unfit: wrong data since 2026-01-31 12:00:00Z."
std::string FaultInWords(const v1::GpuHealth& unfit);

// For when the daemon could not be asked.
v1::Health UnknownHealth(std::string_view why);

}  // namespace gpuferry
