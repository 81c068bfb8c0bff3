#include "lib/model/links.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <vector>

namespace gpuferry {
namespace {

std::string GenerationAndLanes(const v1::Link& link) {
  std::vector<std::string> parts;
  if (link.has_generation()) parts.push_back(std::to_string(link.generation()));
  if (link.has_width()) parts.push_back(fmt::format("x{}", link.width()));
  return absl::StrJoin(parts, " ");
}

}  // namespace

std::optional<double> RawBytesPerSecond(const v1::Link& link) {
  // Generations 1 and 2 use 8b/10b coding, 3 to 5 use 128b/130b, and later ones 242 bytes of a
  // 256-byte flit.
  constexpr double kCoded = 128.0 / 130;
  constexpr double kFlit = 242.0 / 256;
  constexpr std::array kLaneGigabytes = {0.25,       0.5,       kCoded,    2 * kCoded,
                                         4 * kCoded, 8 * kFlit, 16 * kFlit};
  if (link.generation() == 0 || link.generation() > kLaneGigabytes.size() || link.width() == 0)
    return std::nullopt;
  return 1e9 * kLaneGigabytes.at(link.generation() - 1) * link.width();
}

bool IsLoad(double bytes_per_second, const v1::Link& link) {
  constexpr double kLeastRate = 1e9;
  return bytes_per_second >= std::min(kLeastRate, RawBytesPerSecond(link).value_or(INFINITY) / 4);
}

bool IsSameLink(const v1::Link& a, const v1::Link& b) {
  return a.generation() == b.generation() && a.width() == b.width();
}

bool IsBetterLink(const v1::Link& a, const v1::Link& b) {
  return (b.has_width() && a.width() > b.width()) ||
         (b.has_generation() && a.generation() > b.generation());
}

const v1::Link& NarrowestLink(const v1::Device& device) {
  const v1::Link* narrowest = &device.link();
  for (const v1::Hop& hop : device.path()) {
    const std::optional<double> raw = RawBytesPerSecond(hop.link());
    if (raw && *raw < RawBytesPerSecond(*narrowest).value_or(*raw + 1)) narrowest = &hop.link();
  }
  return *narrowest;
}

std::string DescribeLink(const v1::Link& link) {
  const std::string text = GenerationAndLanes(link);
  return text.empty() ? "" : "PCIe " + text;
}

std::string DescribePath(const v1::Device& device) {
  if (device.path_visibility() == v1::PATH_VISIBILITY_HIDDEN) return "hidden";
  std::vector<std::string> hops;
  for (const v1::Hop& hop : device.path())
    hops.push_back(GenerationAndLanes(hop.has_link() ? hop.link() : hop.max_link()));
  if (device.path_visibility() == v1::PATH_VISIBILITY_PARTIAL) hops.emplace_back("?");
  return absl::StrJoin(hops, " > ");
}

}  // namespace gpuferry
