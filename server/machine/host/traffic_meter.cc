#include "server/machine/host/traffic_meter.h"

namespace gpuferry {
namespace {

// PCIe 6 x16.
constexpr double kFastestLinkRate = 121e9;

}  // namespace

TrafficMeter::TrafficMeter(const Nvml& nvml, const v1::Device& device, Clock& clock)
    : nvml_(nvml),
      uuid_(device.uuid()),
      most_bytes_per_second_(RawBytesPerSecond(device.max_link()).value_or(kFastestLinkRate)),
      clock_(clock) {}

worker::v1::TrafficSample TrafficMeter::Watch(double seconds) {
  constexpr double kRetrySeconds = 60;
  const double end = clock_.Now() + seconds;
  for (const auto& [source, watch] :
       {std::pair(v1::TRAFFIC_SOURCE_GPM, &TrafficMeter::WatchGpm),
        std::pair(v1::TRAFFIC_SOURCE_COUNTERS, &TrafficMeter::WatchCounters),
        std::pair(v1::TRAFFIC_SOURCE_WINDOWS, &TrafficMeter::WatchWindows)}) {
    if (clock_.Now() < retry_at_.at(source)) continue;
    sample_.Clear();
    sample_.set_source(source);
    if ((this->*watch)(end)) return sample_;
    if (nvml_.Answers()) retry_at_.at(source) = clock_.Now() + kRetrySeconds;
  }
  SleepUntil(end);
  return {};
}

bool TrafficMeter::WatchGpm(double end) {
  // The driver's own counters must wrap at some time, which it does not document.
  constexpr double kLongestSeconds = 5;
  constexpr double kShortestSeconds = 0.2;
  if (!gpm_sampled_at_ && !nvml_.StartGpm(uuid_)) return false;
  const double start = gpm_sampled_at_.value_or(clock_.Now());
  SleepUntil(std::max(end, start + kShortestSeconds));
  const std::optional<GpmReading> reading = nvml_.ReadGpm(uuid_);
  gpm_sampled_at_.reset();
  if (!reading) return false;
  const double seconds = gpm_sampled_at_.emplace(clock_.Now()) - start;
  if (seconds > kLongestSeconds) return true;
  Add({reading->bytes_per_second.h2d * seconds, reading->bytes_per_second.d2h * seconds}, seconds);
  if (reading->kernel_percent) sample_.set_kernel_percent(*reading->kernel_percent);
  return true;
}

bool TrafficMeter::WatchCounters(double end) {
  const double wrap_seconds = kCounterWrapBytes / most_bytes_per_second_;
  // A reading costs most of a millisecond, so they are as rare as a late wake-up allows.
  const double period = std::min(0.7 * wrap_seconds, 0.5);
  for (;;) {
    const double asked = clock_.Now();
    const std::optional<TwoWay> bytes = nvml_.ReadByteCounters(uuid_);
    if (!bytes) return false;
    const CounterReading now{*bytes, asked, clock_.Now()};
    const std::optional<CounterReading> last = std::exchange(last_counters_, now);
    if (last && now.answered - last->asked < wrap_seconds) {
      const TwoWay counted = CountedBytes(last->bytes, now.bytes);
      // More than the link could carry means that the counters were reset.
      if (counted.most() <= most_bytes_per_second_ * (now.answered - last->asked))
        Add(counted, now.answered - last->answered);
    }
    if (now.answered >= end) return true;
    SleepUntil(std::min(asked + period, end));
  }
}

bool TrafficMeter::WatchWindows(double end) {
  constexpr int kPairs = 3;
  const double start = clock_.Now();
  const double slot = (end - start) / kPairs;
  for (int pair = 0; pair < kPairs; ++pair) {
    // At fixed times, the windows could keep step with a program's bursts.
    SleepUntil(start + slot * (pair + std::uniform_real_distribution()(random_)));
    const std::optional<double> h2d = nvml_.ReadWindow(uuid_, true);
    const std::optional<double> d2h = nvml_.ReadWindow(uuid_, false);
    if (!h2d || !d2h) return false;
    Add({*h2d * kWindowSeconds, *d2h * kWindowSeconds}, kWindowSeconds);
  }
  SleepUntil(end);
  return true;
}

void TrafficMeter::Add(const TwoWay& bytes, double seconds) {
  sample_.set_h2d_bytes(sample_.h2d_bytes() + bytes.h2d);
  sample_.set_d2h_bytes(sample_.d2h_bytes() + bytes.d2h);
  sample_.set_seconds(sample_.seconds() + seconds);
}

void TrafficMeter::SleepUntil(double time) { clock_.Sleep(std::max(0.0, time - clock_.Now())); }

}  // namespace gpuferry
