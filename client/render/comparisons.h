// Comparisons and fleet reports for people to read. Reports show the same words and tables.
#pragma once

#include "client/display/grid.h"
#include "gpuferry/v1/comparison.pb.h"

namespace gpuferry {

std::vector<std::string> Conclusions(const v1::Comparison& comparison);
std::vector<Grid> TablesOf(const v1::Comparison& comparison);

std::vector<std::string> Conclusions(const v1::FleetReport& report);
// The table of GPUs is cut after `most_rows`, but never before a GPU that needs attention.
std::vector<Grid> TablesOf(const v1::FleetReport& report, size_t most_rows);

std::string RenderComparison(const v1::Comparison& comparison, const Terminal& terminal);
std::string RenderFleet(const v1::FleetReport& report, const Terminal& terminal);

Cell VerdictCell(v1::Verdict verdict);

// "node7", or "node7 GPU 3".
std::string NameOfRow(const v1::FleetRow& row);

}  // namespace gpuferry
