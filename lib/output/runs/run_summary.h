// What a run found, in the words that tables and reports share.
#pragma once

#include <string>
#include <vector>

#include "gpuferry/v1/run.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

// The run's answer. For a run that has none, what became of it, or what it measured.
Cell OpeningOf(const v1::Run& run);

// A finding, for all the GPUs that have it alike.
struct MergedFinding {
  Note note;
  std::string code;
  // A warning, a failure or a verdict, which is always shown.
  bool essential = false;
  // One that only --details shows.
  bool minor = false;
};

// All but the answer, the worst first. Without `merge`, only those with the same words are merged.
std::vector<MergedFinding> MergedFindingsOf(const v1::Run& run, bool merge = true);
// The same for any findings, in their order.
std::vector<MergedFinding> MergeFindings(const std::vector<const v1::Finding*>& findings,
                                         bool several_gpus, bool merge = true);

// Whose fault a failed run was, in words; empty if it does not say.
std::string DescribeFault(v1::Fault fault);

// Which cases were skipped and why, a line for each reason.
std::vector<std::string> SkippedCases(const v1::Run& run);

// What another program measured, a sentence for each direction. None if it has no figure.
std::vector<std::string> WhatWasImported(const v1::Run& run);

}  // namespace gpuferry::output
