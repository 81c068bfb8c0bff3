// A run for people to read.
#pragma once

#include "client/display/grid.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

inline constexpr const char* kSimulatedNotice =
    "SIMULATED: these figures come from a model, and say nothing about real hardware.";

// What it ran on, its tables, its plots if wanted, and last its findings.
std::string RenderRun(const v1::Run& run, const Terminal& terminal, bool plots);

// Its recipe, or else its experiment.
std::string KindOf(const v1::Run& run);

// "pass", "warn" or "fail" for a verdict, "warning" or "failure" for other findings of weight, or
// empty.
Cell TagOf(const v1::Finding& finding);

// Its message, which names its GPU if the run has several.
std::string TextOf(const v1::Run& run, const v1::Finding& finding);

// Whose fault a failed run was, in words; empty if it does not say.
std::string DescribeFault(v1::Fault fault);

// Which cases were skipped and why, a line for each reason.
std::vector<std::string> SkippedCases(const v1::Run& run);

// The line that starts a simulated table; otherwise empty.
std::string SimulatedBanner(bool simulated, const Terminal& terminal);

}  // namespace gpuferry
