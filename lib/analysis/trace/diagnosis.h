// From a trace to findings, and to the replay that tries the fixes.
#pragma once

#include <optional>
#include <vector>

#include "gpuferry/v1/run.pb.h"
#include "lib/analysis/trace/trace.h"

namespace gpuferry::trace {

struct Diagnosis {
  std::string profiler;
  // The only part that is sent to a daemon. It has no names.
  v1::ReplaySpec replay;
  // The GPU, by the program's own number. The UUID is empty unless the trace has it.
  uint32_t device = 0;
  std::string gpu_uuid;
  // Sentences: the largest cost and whether copies matter, and then any copies outside the loop.
  std::vector<std::string> opening;
  bool copies_matter = false;
  std::vector<v1::Finding> findings;
  // The likely fixes, for when no replay can measure them.
  std::vector<v1::Finding> advice;
};

// The trace has GPU work. The replay is `asked`, with the trace's profile, and with its framework
// unless one was asked for. `device` limits the choice of a rank.
absl::StatusOr<Diagnosis> Diagnose(Trace trace, const v1::ReplaySpec& asked,
                                   std::optional<uint32_t> device = std::nullopt);

// The same for a file or a recording's folder, as ReadTrace takes.
absl::StatusOr<Diagnosis> DiagnoseFile(const std::string& path, const v1::ReplaySpec& asked = {});

// The run of a diagnosis that was not replayed. It can be given to --spec.
v1::Run OfflineRun(const Diagnosis& diagnosis);

// Adds the diagnosis to its replay, as findings and in the answer.
void AddDiagnosis(const Diagnosis& diagnosis, v1::Run& replay);

}  // namespace gpuferry::trace
