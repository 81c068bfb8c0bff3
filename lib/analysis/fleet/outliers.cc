#include <algorithm>
#include <cmath>

#include "lib/analysis/compare/statistics.h"
#include "lib/analysis/fleet/members.h"
#include "lib/model/cases.h"

namespace gpuferry::fleet {
namespace {

// Figures of one case that ought to agree, fastest first.
class Field {
 public:
  Field(std::vector<Figure> figures, double deviations)
      : figures_(Sorted(std::move(figures))),
        samples_(SamplesOf(figures_)),
        deviations_(deviations),
        peers_(std::span(samples_).first(compare::CountPeers(samples_, deviations))) {}

  void Rank(uint64_t bytes) const {
    for (size_t i = 0; i < figures_.size(); ++i) {
      v1::FleetRow& row = figures_[i].member->row;
      row.set_rank(static_cast<uint32_t>(figures_.size() - i));
      row.set_bytes_per_second(static_cast<double>(bytes) / figures_[i].timing->seconds);
      row.set_relative_speed(std::exp(peers_.centre - samples_[i].value));
    }
  }

  void MarkOutliers(const v1::Measurement& example, double threshold) const {
    if (figures_.size() < kFewestForOutliers) return;
    for (size_t i = peers_.count / 2; i < figures_.size(); ++i) {
      FleetGpu& member = *figures_[i].member;
      const double loss = samples_[i].value - peers_.centre;
      const double below = loss / std::hypot(std::max(peers_.deviation, samples_[i].deviation),
                                             peers_.ErrorOfCentre());
      // A slow cluster is significant as a whole.
      const bool stands_out = i >= peers_.count || below > deviations_;
      if (!stands_out || -std::expm1(-loss) < threshold) continue;
      if (!DependsOnPosition(example))
        member.own_speed = std::min(member.own_speed, std::exp(-loss));
      if (below <= member.deviations_below) continue;
      member.deviations_below = below;
      member.peer = figures_[peers_.count / 2].member;
      member.row.set_outlier(true);
      member.row.set_relative_speed(std::exp(-loss));
      member.row.set_worst_case(DescribeCase(example));
    }
  }

 private:
  static std::vector<Figure> Sorted(std::vector<Figure> figures) {
    std::ranges::stable_sort(figures, {}, [](const Figure& each) { return each.timing->seconds; });
    return figures;
  }

  std::vector<Figure> figures_;
  std::vector<compare::Sample> samples_;
  double deviations_;
  compare::Spread peers_;
};

// A GPU that shares a switch with GPU 1 is rightly slower beside it than the others are. So such a
// case is compared only with the same slot of other hosts that have as many GPUs.
std::vector<std::vector<Figure>> SplitByPosition(const std::vector<Figure>& figures) {
  std::map<std::pair<uint32_t, int>, std::vector<Figure>> slots;
  for (const Figure& figure : figures) {
    slots[{figure.timing->gpu, figure.member->host->run().environment().devices_size()}].push_back(
        figure);
  }
  std::vector<std::vector<Figure>> parts;
  parts.reserve(slots.size());
  for (auto& [slot, part] : slots) parts.push_back(std::move(part));
  return parts;
}

}  // namespace

void FindOutliers(const FleetDigest& fleet, uint32_t headline, double threshold,
                  FleetGpus& members) {
  size_t tests = 0;
  for (const Cohort& cohort : members.cohorts) {
    for (const auto& [number, figures] : cohort.cases) tests += figures.size();
  }
  const double deviations = compare::AlarmThreshold(tests);
  for (const Cohort& cohort : members.cohorts) {
    if (const auto figures = cohort.cases.find(headline); figures != cohort.cases.end())
      Field(figures->second, deviations).Rank(fleet.cases[headline].bytes());
    for (const auto& [number, figures] : cohort.cases) {
      const v1::Measurement& example = fleet.cases[number];
      for (std::vector<Figure>& part : DependsOnPosition(example)
                                           ? SplitByPosition(figures)
                                           : std::vector<std::vector<Figure>>{figures})
        Field(std::move(part), deviations).MarkOutliers(example, threshold);
    }
  }
}

}  // namespace gpuferry::fleet
