// What a run found, in the words that tables and reports share.
#pragma once

#include "gpuferry/v1/run.pb.h"
#include "lib/output/document/grid.h"

namespace gpuferry::output {

// The run's answer. For a run that has none, what became of it, or what it measured.
Cell OpeningOf(const v1::Run& run);

// A finding, for all the GPUs that have it alike.
struct MergedFinding {
  // The first of them, for its severity, advice and sketch.
  const v1::Finding* first;
  // Names the GPUs if the run has several.
  std::string text;
  // What tells them apart, such as each missing card's address.
  std::vector<std::string> notes;
  // A warning, a failure or a verdict, which is always shown.
  bool essential = false;
  // One that only --details shows.
  bool minor = false;
};

// All but the answer, the worst first.
std::vector<MergedFinding> MergedFindingsOf(const v1::Run& run);

// "pass", "warn" or "fail" for a verdict, "warning" or "failure" for other findings of weight, or
// empty.
Cell TagOf(const v1::Finding& finding);

// Which cases were skipped and why, a line for each reason.
std::vector<std::string> SkippedCases(const v1::Run& run);

}  // namespace gpuferry::output
