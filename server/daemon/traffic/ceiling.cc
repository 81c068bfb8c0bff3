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

}  // namespace

double Ceiling::ShareOf(const TwoWay& rate) const {
  // Requests and acknowledgements alone put about a tenth of a copy's rate in the other direction.
  constexpr double kEchoShare = 0.2;
  const double share = std::max(rate.h2d / one_way.h2d, rate.d2h / one_way.d2h);
  if (!both_ways || std::min(rate.h2d, rate.d2h) <= kEchoShare * rate.most()) return share;
  return std::max(share, (rate.h2d + rate.d2h) / *both_ways);
}

std::optional<Ceiling> CeilingOf(const v1::Device& device, const health::GpuRecord& record,
                                 const std::optional<v1::Link>& loaded) {
  if (const v1::CheckRecord& check = record.last_measured(); HasFigures(check)) {
    const v1::Device& then = check.environment().devices(0);
    if (then.diagnostics().has_wire_h2d_bytes_per_second() &&
        IsSameLink(then.link(), loaded.value_or(then.link())))
      return MeasuredCeiling(check);
  }
  std::optional<double> raw =
      RawBytesPerSecond(loaded.value_or(device.has_link() ? device.link() : BestLink(device)));
  if (!raw) return std::nullopt;
  for (int level = 1; level < device.path_size(); ++level)
    raw = std::min(*raw, RawBytesPerSecond(LinkOf(device.path(level))).value_or(*raw));
  return Ceiling{v1::CEILING_BASIS_LINK, {*raw, *raw}};
}

std::optional<v1::Link> LastGoodLink(const health::GpuRecord& record) {
  if (!HasFigures(record.last_good())) return std::nullopt;
  return record.last_good().environment().devices(0).link();
}

const v1::Link& BestLink(const v1::Device& device) {
  const bool known = device.path_visibility() == v1::PATH_VISIBILITY_COMPLETE &&
                     !device.path().empty() && RawBytesPerSecond(device.path(0).max_link());
  return known ? device.path(0).max_link() : device.max_link();
}

const v1::Link& LinkOf(const v1::Hop& hop) { return hop.has_link() ? hop.link() : hop.max_link(); }

}  // namespace gpuferry
