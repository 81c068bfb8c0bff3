// From a trace to findings, and to the replay that tries the fixes.
#pragma once

#include <optional>
#include <vector>

#include "client/diagnose/trace.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

struct Diagnosis {
  std::string profiler;
  // All that may leave this machine.
  v1::ReplaySpec replay;
  // Whether copies are the problem, and if not, what is. It is a sentence of about one line.
  std::string verdict;
  bool copies_matter = false;
  std::vector<v1::Finding> findings;
};

struct DiagnosisOptions {
  // Default: the trace's busiest GPU.
  std::optional<uint32_t> device;
  // Default: by the trace.
  std::optional<v1::Framework> framework;
};

// The trace has GPU work.
absl::StatusOr<Diagnosis> Diagnose(Trace trace, const DiagnosisOptions& options);

// The run of a diagnosis that was not replayed. It can be given to --spec.
v1::Run OfflineRun(const Diagnosis& diagnosis);

// Adds the diagnosis to its replay, as findings and in the answer.
void AddDiagnosis(const Diagnosis& diagnosis, v1::Run& replay);

}  // namespace gpuferry
