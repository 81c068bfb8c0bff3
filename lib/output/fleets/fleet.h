// A fleet for people to read: its nodes, and then its groups.
#pragma once

#include "gpuferry/v1/comparison.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

// With `groups_first`, the question was which group to choose, and so its answer leads.
Document DocumentOf(const v1::FleetReport& report, const LayoutLimits& limits,
                    bool groups_first = false);

// "6 of 28 nodes need action."
Cell NodesAnswer(const v1::FleetReport& report);

// Its state and cause in a few words, such as "fail: link trained down".
Cell StateCell(const v1::FleetRow& row);

}  // namespace gpuferry::output
