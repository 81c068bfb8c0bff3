#include "server/experiments/topology/groups.h"

#include "lib/model/gpu_list.h"

namespace gpuferry {

bool IsSlowed(const v1::Measurement& copy, const v1::Measurement& alone) {
  constexpr double kSharedBelow = 0.85;
  return copy.bytes_per_second() < kSharedBelow * alone.bytes_per_second();
}

void AddSharers(const Results& gpu, Partners& partners) {
  const Results sends =
      gpu.Where([](const v1::Measurement& m) { return m.direction() == v1::DIRECTION_H2D; });
  for (const v1::Measurement* pair : sends.Where(&v1::Measurement::has_peer_gpu)) {
    if (IsSlowed(*pair, sends.front())) partners[pair->gpu()].insert(pair->peer_gpu());
  }
}

void AddPeers(const Results& gpu, Partners& partners) {
  for (const v1::Measurement* copy : gpu.Where(&v1::Measurement::peer_access))
    partners[copy->gpu()].insert(copy->peer_gpu());
}

std::string GroupsInWords(const Partners& partners) {
  std::map<std::set<uint32_t>, size_t> members;
  for (auto [gpu, group] : partners) {
    group.insert(gpu);
    ++members[group];
  }
  std::vector<std::string> groups;
  for (const auto& [group, count] : members) {
    if (count != group.size()) return "";
    const std::string ranges = GpuRanges(group);
    groups.push_back(ranges.find(',') == std::string::npos ? ranges : "(" + ranges + ")");
  }
  return ListInWords(groups);
}

}  // namespace gpuferry
