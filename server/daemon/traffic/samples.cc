#include "server/daemon/traffic/samples.h"

namespace gpuferry {

void GpuSamples::Add(const TrafficSample& sample) {
  constexpr size_t kMostSamples = 30;
  use = Use::kInUse;
  if (sample.seconds() == 0 || (!recent.empty() && recent.back().seconds() == 0)) recent.clear();
  if (recent.size() == kMostSamples) recent.pop_front();
  recent.push_back(sample);
  total_bytes.h2d += sample.h2d_bytes();
  total_bytes.d2h += sample.d2h_bytes();
  total_seconds += sample.seconds();
}

void GpuSamples::End(Use now) {
  use = now;
  recent.clear();
}

std::optional<v1::Link> GpuSamples::LoadedLink(size_t count) const {
  if (count == 0 || recent.size() < count) return std::nullopt;
  const v1::Link& link = recent.back().link();
  const auto is_loaded = [&](const TrafficSample& sample) {
    return sample.seconds() > 0 && IsSameLink(sample.link(), link) &&
           IsLoad(RateOf(sample).most(), link);
  };
  if (!RawBytesPerSecond(link) ||
      !std::all_of(recent.end() - static_cast<ptrdiff_t>(count), recent.end(), is_loaded))
    return std::nullopt;
  return link;
}

}  // namespace gpuferry
