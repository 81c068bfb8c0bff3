#include "lib/model/alike.h"

#include <gmock/gmock.h>

namespace gpuferry {
namespace {

std::vector<std::set<uint32_t>> GroupsOf(const std::string& name,
                                         const std::vector<double>& values) {
  std::vector<GpuItem> items;
  for (const double value : values) {
    items.push_back({static_cast<uint32_t>(items.size())});
    items.back().Add("", {{name, value}});
  }
  std::vector<std::set<uint32_t>> groups;
  for (const AlikeGroup& group : GroupAlike(items)) groups.push_back(group.gpus);
  return groups;
}

using Groups = std::vector<std::set<uint32_t>>;

TEST(Alike, NoGroupSpansMoreThanATenth) {
  EXPECT_EQ(GroupsOf("bytes_per_second", {100, 108, 116, 50}), (Groups{{0, 1}, {2}, {3}}));
}

TEST(Alike, SmallValuesDifferByTheirRatio) {
  EXPECT_EQ(GroupsOf("speedup", {0.043, 0.018}), (Groups{{0}, {1}}));
}

TEST(Alike, CloseValuesDoNotHideAnotherConclusion) {
  std::vector<GpuItem> items = {{0}, {1}, {2}};
  items[0].Add("It wins by 1.03 times.", {{"speedup", 1.03}});
  items[1].Add("It loses by 1.02 times.", {{"speedup", 0.98}});
  items[2].Add("It wins by 1.1 times.", {{"speedup", 1.1}});
  EXPECT_EQ(GroupAlike(items).at(0).gpus, (std::set<uint32_t>{0, 2}));
}

TEST(Alike, ASentenceThatHoldsForOneGpuSaysWhich) {
  const std::vector<GpuItem> items = {{4}, {5}};
  const AlikeGroup group = GroupAlike(items).at(0);
  EXPECT_EQ(SayOnce(group, items, {"12 GB/s.", "12 GB/s."}), "GPUs 4-5: 12 GB/s.");
  EXPECT_EQ(SayOnce(group, items, {"12 GB/s.", "13 GB/s."}), "GPUs 4-5 (GPU 4 shown): 12 GB/s.");
}

}  // namespace
}  // namespace gpuferry
