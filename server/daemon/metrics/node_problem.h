// A host's line in a list of nodes. PromQL cannot join words, so the daemon sums its GPUs up.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gpuferry/worker/v1/worker.pb.h"

namespace gpuferry {

struct NodeProblem {
  // If not, the node could not be judged.
  bool needs_action = false;
  // Of its worst GPU. Unspecified if the trouble is that there is no verdict.
  v1::Verdict verdict = v1::VERDICT_UNSPECIFIED;
  v1::Cause cause = v1::CAUSE_UNSPECIFIED;
  std::set<uint32_t> gpus;
  // Every cause, worst first.
  std::string words;
  std::string remedy;
  // With `needs_action`: lower is worse, and when the first of its GPUs turned bad.
  int rank = 0;
  int64_t since_unix_seconds = 0;
};

// `checks` has the latest record of each GPU that has one. Nothing if every GPU passed.
std::optional<NodeProblem> ProblemOfNode(const worker::v1::Inventory& inventory,
                                         const std::vector<v1::CheckRecord>& checks);

}  // namespace gpuferry
