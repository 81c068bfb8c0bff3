// PCIe links and paths.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "gpuferry/v1/environment.pb.h"

namespace gpuferry {

// What a link can carry each way after line coding, or nothing if it is not fully known.
std::optional<double> RawBytesPerSecond(const v1::Link& link);

// Bytes, or bytes a second, in each direction of a link.
struct TwoWay {
  double h2d = 0;
  double d2h = 0;

  double most() const { return std::max(h2d, d2h); }
};

// Whether that rate is real traffic, which keeps the link out of power saving.
bool IsLoad(double bytes_per_second, const v1::Link& link);

bool IsSameLink(const v1::Link& a, const v1::Link& b);
// Whether `a` has more lanes or a later generation than `b`, as far as `b` is known.
bool IsBetterLink(const v1::Link& a, const v1::Link& b);

// Of the GPU's own link and the hops above it, as read under load, the one that carries least.
const v1::Link& NarrowestLink(const v1::Device& device);

// "PCIe 5 x16", or empty if nothing is known.
std::string DescribeLink(const v1::Link& link);
// "5 x16 > 4 x8" from the GPU up, with "> ?" if there may be more; or "hidden". A hop that
// has not been read under load shows its best. Empty if nothing is known.
std::string DescribePath(const v1::Device& device);

}  // namespace gpuferry
