// What a GPU's PCIe path allows, and whether the path is as good as it was built to be.
#pragma once

#include "server/experiments/check/diagnosis.h"

namespace gpuferry {

// The pinned bandwidth of a healthy GPU.
struct RateRange {
  double low = 0;
  double high = 0;
};

struct PathJudgement {
  // Nothing if the link is unknown.
  std::optional<RateRange> range;
  // What sets that range, as the end of the verdict's first clause.
  std::string expectation;
  // What the wiring carries at best, where every hop can be seen.
  std::optional<double> wired_bytes_per_second;
  // A link that trained down, or that has very few lanes.
  std::optional<LikelyCause> fault;
  // Whether `fault` is proven, and not merely something that a VM cannot rule out.
  bool fault_is_certain = false;
  // Whether a slot or a BIOS setting could give such a path on purpose.
  bool may_be_built_so = false;
  // These only explain slow figures: a hidden hop that would give them, and a visible one that is
  // below what a VM says it can do.
  std::optional<LikelyCause> hidden_hop;
  std::optional<LikelyCause> doubtful_hop;
};

PathJudgement JudgePath(const GpuResults& gpu);

// `reason` says what shows it: "both ends can do PCIe 5 x16".
LikelyCause TrainedDown(const std::string& reason, v1::Verdict verdict);

}  // namespace gpuferry
