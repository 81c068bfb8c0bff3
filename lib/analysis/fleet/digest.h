// A fleet's runs, cut down to what comparing them takes, so that thousands fit in memory.
#pragma once

#include <string>
#include <vector>

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/run.pb.h"
#include "lib/base/status.h"

namespace gpuferry::fleet {

// What one host of a fleet gave.
struct HostResult {
  std::string host;
  v1::HostStatus status = v1::HOST_STATUS_MEASURED;
  // Empty unless the host got as far as a run.
  v1::Run run;
  // Why there is no result.
  v1::RunError error;

  // From a run that has ended, under the name that it was saved with.
  static HostResult Of(v1::Run run);
};

// One comparable measurement.
struct Timing {
  // Into FleetDigest::cases.
  uint32_t case_number = 0;
  uint32_t gpu = 0;
  double seconds = 0;
  // Its RunToRunDeviation.
  float deviation = 0;
  bool disturbed = false;
};

struct HostDigest {
  // Its run keeps only the measurements that failed, and only the findings that matter to a
  // verdict.
  HostResult result;
  // Empty unless it was read from one.
  std::string file;
  std::vector<Timing> timings;
  // Into FleetDigest::nodes.
  uint32_t node = 0;

  const v1::Run& run() const { return result.run; }
  // Null if the run does not list it.
  const v1::Device* device(uint32_t gpu) const;
};

struct FleetDigest {
  // Which stays, of the runs that did the same thing on the same GPUs.
  enum class Keep { kWorse, kNewer };

  // Each refuses simulated runs beside real ones. `paths` are files and folders.
  static absl::StatusOr<FleetDigest> Of(std::vector<HostResult> results);
  static absl::StatusOr<FleetDigest> Read(const std::vector<std::string>& paths,
                                          std::vector<HostResult> more = {},
                                          Keep keep = Keep::kWorse);
  // The first host is `run`'s. Saved runs of its own GPUs are no peers, and are left out.
  static absl::StatusOr<FleetDigest> Beside(const v1::Run& run,
                                            const std::vector<std::string>& paths);

  // The number of the case that stands for the rest: the check's figure to the GPU if there is one,
  // else the largest case, one-way and pinned first. `reach` says how widely each was measured,
  // which counts before all that. There must be a case.
  uint32_t Headline(const std::vector<size_t>& reach) const;

  std::vector<HostDigest> hosts;
  // The first measurement of each case, in the order of the hosts.
  std::vector<v1::Measurement> cases;
  // Each machine's name. Runs of different kinds on one machine share it.
  std::vector<std::string> nodes;
  bool simulated = false;
  // How many runs did not stay.
  size_t repeats = 0;
};

// Whether the case depends on where its GPU sits among the host's other GPUs and NUMA nodes.
bool DependsOnPosition(const v1::Measurement& measurement);

// Of the runs that did the same thing on the same GPUs, keeps one. Returns how many it dropped.
size_t DropRepeats(FleetDigest::Keep keep, std::vector<HostDigest>& hosts);

// Sets each host's `node`, and returns the nodes' names, which all differ.
std::vector<std::string> NameNodes(std::vector<HostDigest>& hosts);

}  // namespace gpuferry::fleet
