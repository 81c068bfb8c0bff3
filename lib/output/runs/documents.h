// One host's results for people to read.
#pragma once

#include <string>
#include <vector>

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/run.pb.h"
#include "gpuferry/v1/service.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

// Its answer, findings, tables and plots, and what it ran on. Without details, only as much as
// fits 60 lines, though always every warning and failure. The document refers to the run.
Document DocumentOf(const v1::Run& run, const LayoutLimits& limits);

// How the GPUs stand, and when any last went bad and what changed then. A GPU's trend and latest
// checks are a detail, unless it is the only GPU or the only one with a bad check.
Document DocumentOf(const v1::ListChecksResponse& history, const LayoutLimits& limits);

// A line for each card, with a mark on its latest checks and on each change of verdict.
Trend TrendOf(const v1::ListChecksResponse& history);

// Without details, GPUs that are alike share a row.
Document DocumentOf(const v1::ListDevicesResponse& devices, const LayoutLimits& limits);
Document DocumentOf(const v1::ListRunsResponse& list, const LayoutLimits& limits);
// A list of one recipe describes it in full.
Document DocumentOf(const v1::RecipeList& list, const LayoutLimits& limits);

// For each GPU of a check that did not pass, what later checks will make of it as their baseline.
std::vector<std::string> WhatABaselineAccepts(const v1::Run& run);

}  // namespace gpuferry::output
