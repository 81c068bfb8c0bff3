// A fleet's rows while they are worked on, and the steps of CompareFleet in their order.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "lib/analysis/compare/statistics.h"
#include "lib/analysis/fleet/digest.h"
#include "lib/analysis/fleet/fleet.h"

namespace gpuferry::fleet {

// One GPU of one run, or a host without a result.
struct FleetGpu {
  v1::FleetRow row;
  const HostDigest* host = nullptr;
  // Null if the run does not list it.
  const v1::Device* device = nullptr;
  // Why the run left it out or could not finish it.
  v1::ErrorReason skip_reason = v1::ERROR_REASON_UNSPECIFIED;
  // The finding that holds its verdict, or null.
  const v1::Finding* verdict = nullptr;
  // In a run that gives no verdict, a finding that names a cause, or null.
  const v1::Finding* warning = nullptr;
  // Set if it fell short of the user's own floors or count of GPUs.
  const v1::Finding* unmet = nullptr;
  // Set if its daemon holds it unfit.
  const v1::GpuHealth* unfit = nullptr;
  bool has_figures = false;
  // For an outlier: how many standard deviations it is below its peers, and a typical one of them.
  double deviations_below = 0;
  const FleetGpu* peer = nullptr;
  // Its least share of its peers' speed in the cases where it stands out, leaving aside those that
  // depend on how the host is laid out.
  double own_speed = 1;
};

struct Figure {
  FleetGpu* member;
  const Timing* timing;

  compare::Sample AsSample() const;
};

std::vector<compare::Sample> SamplesOf(const std::vector<Figure>& figures);

// A group's GPUs of one model.
struct Cohort {
  std::string group;
  std::string model;
  std::vector<const FleetGpu*> members;
  // By the case's number. None was disturbed.
  std::map<uint32_t, std::vector<Figure>> cases;
};

struct FleetGpus {
  // `group_label` is as in FleetOptions.
  FleetGpus(const FleetDigest& fleet, const std::string& group_label);
  FleetGpus(const FleetGpus&) = delete;
  FleetGpus& operator=(const FleetGpus&) = delete;

  std::deque<FleetGpu> all;
  // The largest group's come first, and its largest first of those.
  std::vector<Cohort> cohorts;
  // In that order.
  std::vector<std::string> groups;
};

inline constexpr size_t kFewestForOutliers = 3;

// Gives each row its rank and speed in the `headline` case, and marks those that are at least
// `threshold` slower than their peers in any case, and by more than chance explains.
void FindOutliers(const FleetDigest& fleet, uint32_t headline, double threshold,
                  FleetGpus& members);

// Adds each cohort's figures, set against the report's reference group, and the groups that are
// slower than another with the same hardware.
void CompareGroups(const FleetDigest& fleet, const FleetGpus& members, uint32_t headline,
                   v1::FleetReport& report);

// Adds a ranking for each measure that the runs allow, each followed by one by cost if there are
// prices: one GPU's rate and the whole instance's for copies, and a time for each kind of job.
absl::Status RankGroups(const FleetDigest& fleet, const FleetGpus& members, uint32_t headline,
                        const FleetOptions& options, v1::FleetReport& report);

// What each row and each node calls for. Adds both to the report, worst first. Outliers are already
// marked.
void JudgeNodes(const FleetDigest& fleet, const FleetOptions& options, FleetGpus& members,
                v1::FleetReport& report);

// The `cause` of a node whose saved run is too old to count.
inline constexpr const char* kStaleCause = "stale";

}  // namespace gpuferry::fleet
