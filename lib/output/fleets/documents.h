// A fleet's results for people to read.
#pragma once

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/fleet.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

// With `groups_first`, the question was which group to choose, and so its answer leads.
Document DocumentOf(const v1::FleetReport& report, const LayoutLimits& limits,
                    bool groups_first = false);

// "6 of 28 nodes need action."
Cell NodesAnswer(const v1::FleetReport& report);

// Its state and cause in a few words, such as "fail: link trained down".
Cell StateCell(const v1::FleetRow& row);

Document DocumentOf(const v1::FleetChange& change, const LayoutLimits& limits);

// For each group its headline case, and the case in which it lost most clearly if that is another.
std::vector<const v1::ChangeRow*> MainRows(const v1::FleetChange& change);
// "all hosts", or a model, a change or both.
std::string GroupInWords(const v1::ChangeRow& row);

Document DocumentOf(const v1::FleetDevices& fleet, const LayoutLimits& limits);
Document DocumentOf(const v1::FleetHealth& fleet, const LayoutLimits& limits);
Document DocumentOf(const v1::FleetHistory& fleet, const LayoutLimits& limits);
Document DocumentOf(const v1::FleetBaselines& fleet, const LayoutLimits& limits);

}  // namespace gpuferry::output
