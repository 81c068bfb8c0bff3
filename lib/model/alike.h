// Groups the GPUs that have much the same result, so that it can be said once.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace gpuferry {

// Two are alike if they are within 10% of each other, or within `slack`.
struct Magnitude {
  static Magnitude OfShare(double share) { return {share, 0.05}; }

  double value = 0;
  double slack = 0;
};

// A finding, a row or a table of one GPU.
struct GpuItem {
  // Adds a finding or an answer. Its words have to be equal apart from their digits, so that it
  // has the same conclusion, and its values alike.
  void Add(std::string sentence, const std::map<std::string, double>& values);

  uint32_t gpu = 0;
  // All that has to be equal.
  std::string key;
  std::vector<Magnitude> figures;
  // Whether one GPU may have several, such as one for each of its peers.
  bool recurs = false;
};

struct AlikeGroup {
  std::set<uint32_t> gpus;
  // Positions in the list of items.
  std::vector<size_t> members;
};

// In the order of each group's first member.
std::vector<AlikeGroup> GroupAlike(const std::vector<GpuItem>& items);

// A sentence without its opening "GPU 3" or "GPU 3: ". In the first case it starts with a space.
std::string WithoutGpu(const std::string& sentence, uint32_t gpu);
// The reverse, for any number of GPUs: "GPU 3 is idle", "GPUs 0-7: each is idle".
std::string WithGpus(const std::string& rest, const std::set<uint32_t>& gpus);
// One sentence for a group, from each item's own, without its GPU. If those differ, it says
// whose it is: "GPUs 0-7 (GPU 0 shown): ...".
std::string SayOnce(const AlikeGroup& group, const std::vector<GpuItem>& items,
                    const std::vector<std::string>& sentences);

}  // namespace gpuferry
