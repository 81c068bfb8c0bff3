#include "lib/analysis/fleet/fleet.h"

#include <algorithm>
#include <set>

#include "lib/analysis/fleet/members.h"
#include "lib/base/text.h"
#include "lib/model/cases.h"

namespace gpuferry::fleet {
namespace {

std::string SomeOf(const std::set<std::string>& names) {
  std::vector<std::string> quoted;
  std::ranges::transform(names, std::back_inserter(quoted), Quoted);
  return SomeInWords(quoted, 8);
}

// Without any run there are no labels to miss, and the rows say why.
absl::Status CheckLabel(const FleetDigest& fleet, const std::string& label) {
  std::set<std::string> keys;
  bool any_run = false;
  for (const HostDigest& host : fleet.hosts) {
    any_run = any_run || host.run().has_environment();
    for (const auto* labels : {&host.run().spec().labels(), &host.run().environment().labels()}) {
      for (const auto& [key, value] : *labels) keys.insert(key);
    }
  }
  if (label.empty() || !any_run || keys.contains(label)) return absl::OkStatus();
  return WithHint(BadInput("--group-by: no host or run has the label {}", Quoted(label)),
                  keys.empty()
                      ? "give gpuferryd or fleet run one, as in --label instance=p3.2xlarge"
                      : "their labels are " + SomeOf(keys));
}

// The number of groups that have each case.
std::vector<size_t> ReachOf(const FleetDigest& fleet, const FleetGpus& members) {
  std::set<std::pair<uint32_t, std::string_view>> measured;
  for (const Cohort& cohort : members.cohorts) {
    for (const auto& [number, figures] : cohort.cases) measured.emplace(number, cohort.group);
  }
  std::vector<size_t> reach(fleet.cases.size());
  for (const auto& [number, group] : measured) ++reach[number];
  return reach;
}

}  // namespace

absl::StatusOr<v1::FleetReport> CompareFleet(const FleetDigest& fleet,
                                             const FleetOptions& options) {
  RETURN_IF_ERROR(CheckLabel(fleet, options.group_label));
  FleetGpus members(fleet, options.group_label);
  v1::FleetReport report;
  report.set_simulated(fleet.simulated);
  report.set_threshold(options.threshold);
  report.set_repeated_runs(static_cast<uint32_t>(fleet.repeats));
  if (std::ranges::any_of(members.all, &FleetGpu::has_figures)) {
    report.set_reference(options.reference.empty() ? members.groups.front() : options.reference);
    if (std::ranges::count(members.groups, report.reference()) == 0) {
      return WithHint(BadInput("--reference: there is no group {}", Quoted(options.reference)),
                      "the groups are " + SomeOf({members.groups.begin(), members.groups.end()}));
    }
    const uint32_t headline = fleet.Headline(ReachOf(fleet, members));
    report.set_headline_case(DescribeCase(fleet.cases[headline]));
    FindOutliers(fleet, headline, options.threshold, members);
    CompareGroups(fleet, members, headline, report);
    RETURN_IF_ERROR(RankGroups(fleet, members, headline, options, report));
  }
  JudgeNodes(fleet, options, members, report);
  return report;
}

}  // namespace gpuferry::fleet
