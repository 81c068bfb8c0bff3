#pragma once

#include <deque>

#include "gpuferry/worker/v1/worker.pb.h"
#include "lib/model/links.h"

namespace gpuferry {

using worker::v1::TrafficSample;

// A reading is the mean of this many samples, or of as many as there are.
inline constexpr size_t kSamplesInMean = 5;

// What is known of one GPU's traffic.
struct GpuSamples {
  enum class Use { kIdle, kInUse, kNoAnswer };

  Use use = Use::kNoAnswer;
  // While it is in use: the latest samples since the last gap, oldest first. One without any
  // seconds is a gap, and stands alone.
  std::deque<TrafficSample> recent;
  // Since the daemon started.
  TwoWay total_bytes;
  double total_seconds = 0;

  void Add(const TrafficSample& sample);
  // Notes that the samples have stopped.
  void End(Use now);

  // The link of the last `count` samples, if each had real traffic and the same link.
  std::optional<v1::Link> LoadedLink(size_t count) const;
};

// For a sample that has seconds.
inline TwoWay RateOf(const TrafficSample& sample) {
  return {sample.h2d_bytes() / sample.seconds(), sample.d2h_bytes() / sample.seconds()};
}

}  // namespace gpuferry
