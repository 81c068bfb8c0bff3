// What the bandwidthTest mode prints, which scripts parse.
#pragma once

#include "lib/analysis/import/bandwidth_test.h"

namespace gpuferry::output {

inline constexpr const char* kBandwidthTestOpening = "[CUDA Bandwidth Test] - Starting...\n";
std::string BandwidthTestHelp();

// The GPUs that --device names among the usable ones, and the lines that announce them.
std::vector<v1::Device> ChooseGpus(const import::BandwidthTestOptions& options,
                                   const v1::Environment& host, std::string& announcement);

// `runs` are the results of Specs. Rates are summed over the GPUs, and D2D counts its bytes twice.
std::string BandwidthTestResults(const import::BandwidthTestOptions& options,
                                 const std::vector<v1::Run>& runs, size_t gpus);
std::string BandwidthTestClosing(bool passed);

}  // namespace gpuferry::output
