#pragma once

#include <random>

#include "gpuferry/worker/v1/worker.pb.h"
#include "lib/base/clock.h"
#include "server/machine/host/nvml.h"

namespace gpuferry {

// Counts one GPU's PCIe traffic, with the best of NVML's ways that works. Time that it cannot vouch
// for is left out with its bytes, so a gap never gives a wrong rate.
class TrafficMeter {
 public:
  TrafficMeter(const Nvml& nvml, const v1::Device& device, Clock& clock);

  // Takes that long. It sets the sample's source, seconds, bytes and `kernel_percent`.
  worker::v1::TrafficSample Watch(double seconds);

 private:
  struct CounterReading {
    TwoWay bytes;
    // The counters were read at some moment between these two.
    double asked = 0;
    double answered = 0;
  };

  // Each adds to `sample_` until `end`. False if that way does not work.
  bool WatchGpm(double end);
  bool WatchCounters(double end);
  bool WatchWindows(double end);

  void Add(const TwoWay& bytes, double seconds);
  void SleepUntil(double time);

  const Nvml& nvml_;
  const std::string uuid_;
  // More than the link can carry.
  const double most_bytes_per_second_;
  Clock& clock_;
  worker::v1::TrafficSample sample_;
  // When each way that has failed is worth another try.
  std::array<double, v1::TrafficSource_ARRAYSIZE> retry_at_{};
  std::optional<double> gpm_sampled_at_;
  std::optional<CounterReading> last_counters_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace gpuferry
