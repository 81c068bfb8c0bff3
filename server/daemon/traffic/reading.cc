#include "server/daemon/traffic/reading.h"

#include <span>

#include "lib/model/checks.h"
#include "lib/model/times.h"
#include "server/daemon/traffic/ceiling.h"

namespace gpuferry {
namespace {

using SampleSpan = std::span<const TrafficSample>;

// The mean of an optional field, over the samples that have it.
std::optional<double> MeanOf(SampleSpan samples, bool (TrafficSample::*has)() const,
                             double (TrafficSample::*value)() const) {
  double sum = 0;
  double count = 0;
  for (const TrafficSample& sample : samples) {
    sum += (sample.*value)();
    count += (sample.*has)() ? 1 : 0;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

void SetMeans(SampleSpan samples, v1::GpuTraffic& gpu) {
  if (const auto percent = MeanOf(samples, &TrafficSample::has_utilisation_percent,
                                  &TrafficSample::utilisation_percent))
    gpu.set_utilisation_percent(*percent);
  if (const auto percent =
          MeanOf(samples, &TrafficSample::has_kernel_percent, &TrafficSample::kernel_percent))
    gpu.set_kernel_percent(*percent);
  TwoWay bytes;
  double seconds = 0;
  for (const TrafficSample& sample : samples) {
    bytes = {bytes.h2d + sample.h2d_bytes(), bytes.d2h + sample.d2h_bytes()};
    seconds += sample.seconds();
  }
  if (seconds == 0) return;
  gpu.set_h2d_bytes_per_second(bytes.h2d / seconds);
  gpu.set_d2h_bytes_per_second(bytes.d2h / seconds);
}

// A program that only makes pageable copies runs near the check's rate for them, second after
// second, and leaves the GPU idle.
bool SitsAtPageableRate(SampleSpan samples, const Ceiling& ceiling, const v1::GpuTraffic& gpu) {
  constexpr double kLeastOfPageable = 0.5;
  constexpr double kMostOfPageable = 1.25;
  // Where pageable copies come nearer to the ceiling than this, pinning has little to give.
  constexpr double kMostPageableShare = 0.6;
  if (!ceiling.pageable || !IsMostlyIdle(gpu)) return false;
  const TwoWay& pageable = *ceiling.pageable;
  const auto is_near = [&](const TrafficSample& sample) {
    // Such copies block, so the two directions take turns.
    const double busy = RateOf(sample).h2d / pageable.h2d + RateOf(sample).d2h / pageable.d2h;
    return busy >= kLeastOfPageable && busy <= kMostOfPageable;
  };
  const double pageable_share =
      std::min(pageable.h2d / ceiling.one_way.h2d, pageable.d2h / ceiling.one_way.d2h);
  return pageable_share <= kMostPageableShare && std::ranges::all_of(samples, is_near);
}

// For a GPU that has rates.
v1::TrafficState StateOf(SampleSpan samples, const std::optional<Ceiling>& ceiling,
                         const v1::GpuTraffic& gpu) {
  // No link carries less than this share of its raw rate without failing its check.
  constexpr double kSurelyNotFullShare = 0.1;
  if (gpu.has_usual_link()) return v1::TRAFFIC_STATE_NARROW;
  if (!ceiling) return v1::TRAFFIC_STATE_CEILING_UNKNOWN;
  if (gpu.share() >= kFullShare) return v1::TRAFFIC_STATE_FULL;
  if (ceiling->basis == v1::CEILING_BASIS_LINK && gpu.share() > kSurelyNotFullShare)
    return v1::TRAFFIC_STATE_CEILING_UNKNOWN;
  return SitsAtPageableRate(samples, *ceiling, gpu) ? v1::TRAFFIC_STATE_PAGEABLE_RATE
                                                    : v1::TRAFFIC_STATE_NOT_FULL;
}

std::optional<v1::Link> UsualLink(const v1::Device& device, const health::GpuRecord& record) {
  if (std::optional<v1::Link> good = LastGoodLink(record)) return good;
  // Where the slot cannot be seen, it may be wired with fewer lanes than the card has.
  if (device.path_visibility() != v1::PATH_VISIBILITY_COMPLETE) return std::nullopt;
  return BestLink(device);
}

void SetTotalsAndHistory(const GpuSamples& samples, v1::GpuTraffic& gpu) {
  if (samples.total_seconds == 0) return;
  gpu.set_h2d_total_bytes(samples.total_bytes.h2d);
  gpu.set_d2h_total_bytes(samples.total_bytes.d2h);
  gpu.set_sampled_seconds(samples.total_seconds);
  for (const TrafficSample& sample : samples.recent) {
    if (sample.seconds() == 0) continue;
    gpu.add_h2d_history(RateOf(sample).h2d);
    gpu.add_d2h_history(RateOf(sample).d2h);
  }
}

void ReadGpu(const v1::Device& device, const health::GpuRecord& record, const GpuSamples& samples,
             v1::GpuTraffic& gpu) {
  const size_t count = std::min(samples.recent.size(), kSamplesInMean);
  const std::vector<TrafficSample> latest(samples.recent.end() - static_cast<ptrdiff_t>(count),
                                          samples.recent.end());
  const std::optional<Ceiling> ceiling = CeilingOf(device, record, samples);
  if (ceiling) {
    gpu.set_ceiling_basis(ceiling->basis);
    gpu.set_h2d_ceiling_bytes_per_second(ceiling->one_way.h2d);
    gpu.set_d2h_ceiling_bytes_per_second(ceiling->one_way.d2h);
  }
  if (const v1::Link best = BestLink(device); RawBytesPerSecond(best))
    *gpu.mutable_max_link() = best;
  SetTotalsAndHistory(samples, gpu);
  gpu.set_state(samples.use == GpuSamples::Use::kIdle ? v1::TRAFFIC_STATE_IDLE
                                                      : v1::TRAFFIC_STATE_NO_ANSWER);
  if (latest.empty()) return;

  const TrafficSample& last = latest.back();
  if (RawBytesPerSecond(last.link())) *gpu.mutable_link() = last.link();
  *gpu.mutable_processes() = last.processes();
  SetMeans(latest, gpu);
  if (last.source() == v1::TRAFFIC_SOURCE_UNSPECIFIED) gpu.set_state(v1::TRAFFIC_STATE_NO_COUNTERS);
  if (!gpu.has_h2d_bytes_per_second()) return;

  gpu.set_source(last.source());
  if (ceiling)
    gpu.set_share(ceiling->ShareOf({gpu.h2d_bytes_per_second(), gpu.d2h_bytes_per_second()}));
  const std::optional<v1::Link> loaded = samples.LoadedLink(count);
  if (const auto usual = UsualLink(device, record);
      usual && loaded && IsBetterLink(*usual, *loaded))
    *gpu.mutable_usual_link() = *usual;
  gpu.set_state(StateOf(latest, ceiling, gpu));
}

// The GPUs with traffic under one link that is not their own.
struct Branch {
  v1::Link link;
  std::vector<v1::GpuTraffic*> gpus;
};

std::optional<v1::FullUplink> JudgeUplink(const Branch& branch) {
  const std::optional<double> raw = RawBytesPerSecond(branch.link);
  if (!raw || branch.gpus.size() < 2) return std::nullopt;
  v1::FullUplink uplink;
  *uplink.mutable_link() = branch.link;
  TwoWay sum;
  // No check measures an uplink by itself, but it is as efficient as the links under it.
  double efficiency = 0;
  for (const v1::GpuTraffic* gpu : branch.gpus) {
    uplink.add_gpus(gpu->gpu());
    sum = {sum.h2d + gpu->h2d_bytes_per_second(), sum.d2h + gpu->d2h_bytes_per_second()};
    const double narrowest = RawBytesPerSecond(gpu->link()).value_or(*raw);
    efficiency = std::max(efficiency, gpu->h2d_ceiling_bytes_per_second() / narrowest);
  }
  if (efficiency == 0) return std::nullopt;
  uplink.set_bytes_per_second(sum.most());
  uplink.set_share(sum.most() / (*raw * std::min(efficiency, 1.0)));
  uplink.set_may_be_peer_copies(std::min(sum.h2d, sum.d2h) > sum.most() / 2);
  // More than the uplink can carry must be going from one GPU straight to another.
  constexpr double kMostOfRaw = 1.05;
  if (uplink.share() < kFullShare || sum.most() > kMostOfRaw * *raw) return std::nullopt;
  return uplink;
}

void FindFullUplinks(const std::vector<const v1::Device*>& devices, v1::Traffic& reading) {
  std::map<std::string, Branch> branches;
  for (size_t i = 0; i < devices.size(); ++i) {
    v1::GpuTraffic& gpu = *reading.mutable_gpus(static_cast<int>(i));
    if (!IsLoad(std::max(gpu.h2d_bytes_per_second(), gpu.d2h_bytes_per_second()), gpu.link()))
      continue;
    for (const v1::Hop& hop : devices[i]->path()) {
      branches[hop.port()].link = LinkOf(hop);
      branches[hop.port()].gpus.push_back(&gpu);
    }
  }
  for (const auto& [port, branch] : branches) {
    std::optional<v1::FullUplink> uplink = JudgeUplink(branch);
    if (!uplink) continue;
    uplink->set_port(port);
    *reading.add_full_uplinks() = *uplink;
    for (v1::GpuTraffic* gpu : branch.gpus)
      gpu->set_state(std::min(gpu->state(), v1::TRAFFIC_STATE_UPLINK_FULL));
  }
}

}  // namespace

bool IsMostlyIdle(const v1::GpuTraffic& gpu) {
  constexpr double kBusyPercent = 50;
  if (gpu.has_kernel_percent()) return gpu.kernel_percent() < kBusyPercent;
  // Utilisation counts the time of copies too.
  return gpu.has_utilisation_percent() &&
         gpu.utilisation_percent() - 100 * gpu.share() < kBusyPercent;
}

bool IsReachable(const v1::Device& device) { return !device.uuid().empty() && !IsLost(device); }

v1::Traffic ReadingOf(const v1::Environment& host, const health::Records& records,
                      const SamplesOfGpus& samples) {
  v1::Traffic reading;
  *reading.mutable_time() = TimestampNow();
  reading.set_host(host.host());
  reading.set_simulated(host.has_simulation());
  const std::vector<const v1::Device*> devices = AllDevices(host);
  const GpuSamples none;
  for (const v1::Device* device : devices) {
    v1::GpuTraffic& gpu = *reading.add_gpus();
    gpu.set_gpu(device->index());
    gpu.set_uuid(device->uuid());
    gpu.set_name(device->name());
    gpu.set_state(v1::TRAFFIC_STATE_UNREACHABLE);
    if (!IsReachable(*device)) continue;
    const health::GpuRecord* record = health::Find(records, *device);
    const auto own = samples.find(device->uuid());
    ReadGpu(*device, record != nullptr ? *record : health::GpuRecord::default_instance(),
            own != samples.end() ? own->second : none, gpu);
  }
  FindFullUplinks(devices, reading);
  for (std::string& sentence : AnswerTo(reading, host)) reading.add_answer(std::move(sentence));
  return reading;
}

}  // namespace gpuferry
