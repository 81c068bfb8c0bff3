#include "server/daemon/traffic/ceiling.h"

#include "lib/model/checks.h"

namespace gpuferry {
namespace {

Ceiling MeasuredCeiling(const v1::CheckRecord& check) {
  const v1::Diagnostics& seen = check.environment().devices(0).diagnostics();
  Ceiling ceiling{v1::CEILING_BASIS_CHECK,
                  {seen.wire_h2d_bytes_per_second(), seen.wire_d2h_bytes_per_second()}};
  const TwoWay overhead{ceiling.one_way.h2d / check.h2d_bytes_per_second(),
                        ceiling.one_way.d2h / check.d2h_bytes_per_second()};
  if (check.has_duplex_bytes_per_second())
    ceiling.both_ways = check.duplex_bytes_per_second() * overhead.most();
  if (check.has_pageable_h2d_bytes_per_second() && check.has_pageable_d2h_bytes_per_second()) {
    ceiling.pageable = {check.pageable_h2d_bytes_per_second() * overhead.h2d,
                        check.pageable_d2h_bytes_per_second() * overhead.d2h};
  }
  return ceiling;
}

// A check that met a passing slowness says nothing about a link that now carries far more.
bool Disproves(const GpuSamples& samples, const Ceiling& ceiling) {
  constexpr double kMostShare = 1.2;
  return std::ranges::any_of(samples.recent, [&](const TrafficSample& sample) {
    return sample.h2d_bytes() > kMostShare * ceiling.one_way.h2d * sample.seconds() ||
           sample.d2h_bytes() > kMostShare * ceiling.one_way.d2h * sample.seconds();
  });
}

}  // namespace

double Ceiling::ShareOf(const TwoWay& rate) const {
  // Requests and acknowledgements alone put about a tenth of a copy's rate in the other direction.
  constexpr double kEchoShare = 0.2;
  const double share = std::max(rate.h2d / one_way.h2d, rate.d2h / one_way.d2h);
  if (!both_ways || std::min(rate.h2d, rate.d2h) <= kEchoShare * rate.most()) return share;
  return std::max(share, (rate.h2d + rate.d2h) / *both_ways);
}

std::optional<Ceiling> CeilingOf(const v1::Device& device, const health::GpuRecord& record,
                                 const GpuSamples& samples) {
  const std::optional<v1::Link> loaded = samples.LoadedLink(1);
  if (const v1::CheckRecord& check = record.last_measured(); HasFigures(check)) {
    const v1::Device& then = check.environment().devices(0);
    const v1::Link& link = NarrowestLink(then);
    if (then.diagnostics().has_wire_h2d_bytes_per_second() &&
        IsSameLink(link, loaded.value_or(link))) {
      const Ceiling measured = MeasuredCeiling(check);
      if (!Disproves(samples, measured)) return measured;
    }
  }
  const std::optional<double> raw = RawBytesPerSecond(
      loaded.value_or(device.has_link() ? NarrowestLink(device) : BestLink(device)));
  if (!raw) return std::nullopt;
  return Ceiling{v1::CEILING_BASIS_LINK, {*raw, *raw}};
}

std::optional<v1::Link> LastGoodLink(const health::GpuRecord& record) {
  if (!HasFigures(record.last_good())) return std::nullopt;
  return NarrowestLink(record.last_good().environment().devices(0));
}

v1::Link BestLink(const v1::Device& device) {
  v1::Device at_best;
  *at_best.mutable_link() = device.max_link();
  if (device.path_visibility() == v1::PATH_VISIBILITY_COMPLETE) {
    for (const v1::Hop& hop : device.path()) *at_best.add_path()->mutable_link() = hop.max_link();
  }
  return NarrowestLink(at_best);
}

const v1::Link& LinkOf(const v1::Hop& hop) { return hop.has_link() ? hop.link() : hop.max_link(); }

}  // namespace gpuferry
