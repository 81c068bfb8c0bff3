// A fleet's groups for people to read: who wins, and by how much.
#pragma once

#include <set>

#include "gpuferry/v1/comparison.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

// Up to `most` sentences on who wins, or that there is not enough to tell. Cost comes first.
std::vector<Cell> RankingAnswers(const v1::FleetReport& report, size_t most);
// A table for each measure, with its costs beside it. `asked` is whether the user asked for a
// ranking.
std::vector<Section> RankingSections(const v1::FleetReport& report, const LayoutLimits& limits,
                                     bool asked);

// Empty if no group is slower than another with the same hardware.
Cell SlowGroupsAnswer(const v1::FleetReport& report);

Section EveryCase(const v1::FleetReport& report);

class CohortNames {
 public:
  explicit CohortNames(const v1::FleetReport& report);

  bool HasSeveralModels(const std::string& group) const { return mixed_.contains(group); }
  // The group, with the model if the group has several.
  std::string Of(const std::string& group, const std::string& model) const;

 private:
  std::set<std::string> mixed_;
};

}  // namespace gpuferry::output
