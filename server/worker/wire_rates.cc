#include "server/worker/wire_rates.h"

#include "lib/model/cases.h"
#include "lib/model/checks.h"

namespace gpuferry {
namespace {

TwoWay HeadlineRates(const Measurements& measurements) {
  TwoWay rates;
  for (const v1::Measurement& m : measurements) {
    if (IsHeadline(m) && IsMeasured(m))
      (m.direction() == v1::DIRECTION_H2D ? rates.h2d : rates.d2h) = m.bytes_per_second();
  }
  return rates;
}

// The byte counters tell what a known copy costs on the wire, within a few milliseconds.
std::optional<TwoWay> ByCounters(const Nvml& nvml, const std::string& uuid, Gpu& gpu, Span host,
                                 Span device, const TwoWay& payload_rates) {
  constexpr uint64_t kBytes = 16 * kMiB;
  const std::optional<TwoWay> before = nvml.ReadByteCounters(uuid);
  if (!before) return std::nullopt;
  gpu.CopyBlocking(device, host.First(kBytes));
  const std::optional<TwoWay> between = nvml.ReadByteCounters(uuid);
  gpu.CopyBlocking(host, device.First(kBytes));
  const std::optional<TwoWay> after = nvml.ReadByteCounters(uuid);
  if (!between || !after) return std::nullopt;
  return TwoWay{payload_rates.h2d * CountedBytes(*before, *between).h2d / kBytes,
                payload_rates.d2h * CountedBytes(*between, *after).d2h / kBytes};
}

TwoWay ByWindows(const Nvml& nvml, const std::string& uuid, Gpu& gpu, Span host, Span device) {
  const auto rate = [&](bool h2d) {
    const Traffic traffic = h2d ? gpu.StartTraffic(device, host) : gpu.StartTraffic(host, device);
    return nvml.ReadWindow(uuid, h2d).value_or(0);
  };
  return {rate(true), rate(false)};
}

bool IsPlausible(double wire_rate, double payload_rate) {
  return wire_rate > 0.9 * payload_rate && wire_rate < 1.5 * payload_rate;
}

}  // namespace

absl::Status MeasureWireRates(const Nvml& nvml, Gpu& gpu, GpuResults& results) {
  const TwoWay payload = HeadlineRates(results.measurements);
  if (payload.most() == 0 || !nvml.Answers()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Buffer host, gpu.AllocateCached(MemoryKind::kPinned, kCheckBytes));
  ASSIGN_OR_RETURN(const Buffer device, gpu.AllocateCached(MemoryKind::kDevice, kCheckBytes));
  const std::string& uuid = results.device.uuid();
  const std::optional<TwoWay> counted = ByCounters(nvml, uuid, gpu, *host, *device, payload);
  const TwoWay wire = counted ? *counted : ByWindows(nvml, uuid, gpu, *host, *device);
  if (IsPlausible(wire.h2d, payload.h2d) && IsPlausible(wire.d2h, payload.d2h)) {
    results.device.mutable_diagnostics()->set_wire_h2d_bytes_per_second(wire.h2d);
    results.device.mutable_diagnostics()->set_wire_d2h_bytes_per_second(wire.d2h);
  }
  return gpu.status();
}

}  // namespace gpuferry
