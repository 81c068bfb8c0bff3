// What a GPU's link can carry, and the link that it should have. Rates are those on the wire.
#pragma once

#include "gpuferry/v1/traffic.pb.h"
#include "lib/analysis/health/health.h"
#include "lib/model/links.h"

namespace gpuferry {

struct Ceiling {
  v1::CeilingBasis basis;
  TwoWay one_way;
  // Only a check tells these: the sum while both directions are busy, and pageable copies' rates.
  std::optional<double> both_ways;
  std::optional<TwoWay> pageable;

  double ShareOf(const TwoWay& rate) const;
};

// `loaded` is the link under the present traffic, if there is any. Nothing if no link is known.
std::optional<Ceiling> CeilingOf(const v1::Device& device, const health::GpuRecord& record,
                                 const std::optional<v1::Link>& loaded);

// The link at the GPU's last good check, if it has had one.
std::optional<v1::Link> LastGoodLink(const health::GpuRecord& record);

// The best that the GPU and the port above it support. Without the path, the GPU's own best.
const v1::Link& BestLink(const v1::Device& device);

// As it was last read under load, or else at its best.
const v1::Link& LinkOf(const v1::Hop& hop);

}  // namespace gpuferry
