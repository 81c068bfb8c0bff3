// What the samples show.
#pragma once

#include <map>

#include "lib/analysis/health/health.h"
#include "server/daemon/traffic/samples.h"

namespace gpuferry {

// From this share of its ceiling on, a link is full.
inline constexpr double kFullShare = 0.8;

// By UUID.
using SamplesOfGpus = std::map<std::string, GpuSamples>;

// Whether the daemon can sample this GPU.
bool IsReachable(const v1::Device& device);

// Whether its kernels are known to run for under half of the time.
bool IsMostlyIdle(const v1::GpuTraffic& gpu);

v1::Traffic ReadingOf(const v1::Environment& host, const health::Records& records,
                      const SamplesOfGpus& samples);

// The sentences of a reading that has all but those.
std::vector<std::string> AnswerTo(const v1::Traffic& reading, const v1::Environment& host);

}  // namespace gpuferry
