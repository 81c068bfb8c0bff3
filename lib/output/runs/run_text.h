// A run for people to read.
#pragma once

#include "gpuferry/v1/run.pb.h"
#include "lib/output/document/grid.h"
#include "lib/output/runs/run_summary.h"

namespace gpuferry::output {

inline constexpr const char* kSimulatedNotice =
    "These figures come from a model, and say nothing about real hardware.";

// Its answer, its findings, its tables, its plots if wanted, and what it ran on. Without `details`,
// only as much as fits 60 lines, though always every warning and failure.
std::string RenderRun(const v1::Run& run, const Terminal& terminal, bool plots,
                      bool details = false);

// Whose fault a failed run was, in words; empty if it does not say.
std::string DescribeFault(v1::Fault fault);

// The lines that a command opens with. If it is simulated, its first word says so, so that even the
// first line alone cannot pass for a measurement.
std::string RenderAnswer(std::vector<Cell> answer, bool simulated, const Terminal& terminal);

// The line that says what --details would add; empty if that is nothing.
std::string DetailsHint(std::vector<std::string> left_out, const Terminal& terminal);

}  // namespace gpuferry::output
