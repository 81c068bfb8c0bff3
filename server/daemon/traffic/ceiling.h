// What a GPU's link can carry, and the link that it should have. Rates are those on the wire, and a
// GPU's link is the narrowest of its path.
#pragma once

#include "gpuferry/v1/traffic.pb.h"
#include "lib/analysis/health/health.h"
#include "server/daemon/traffic/samples.h"

namespace gpuferry {

struct Ceiling {
  v1::CeilingBasis basis;
  TwoWay one_way;
  // Only a check tells these: the sum while both directions are busy, and pageable copies' rates.
  std::optional<double> both_ways;
  std::optional<TwoWay> pageable;

  double ShareOf(const TwoWay& rate) const;
};

// Nothing if no link is known.
std::optional<Ceiling> CeilingOf(const v1::Device& device, const health::GpuRecord& record,
                                 const GpuSamples& samples);

// The link at the GPU's last good check, if it has had one.
std::optional<v1::Link> LastGoodLink(const health::GpuRecord& record);

// With every hop at its best. Without the whole path, the GPU's own best.
v1::Link BestLink(const v1::Device& device);

// As it was last read under load, or else at its best.
const v1::Link& LinkOf(const v1::Hop& hop);

}  // namespace gpuferry
