// A fleet for people to read: its nodes, and then its groups.
#pragma once

#include "client/render/brief.h"
#include "gpuferry/v1/comparison.pb.h"

namespace gpuferry {

// With `groups_first`, the question was which group to choose, and so its answer leads.
Brief BriefOf(const v1::FleetReport& report, const Room& room, bool groups_first = false);

// "6 of 28 nodes need action."
Cell NodesAnswer(const v1::FleetReport& report);

// "node7 GPU 3".
std::string NameOfRow(const v1::FleetRow& row);
// Its state and cause in a few words, such as "fail: link trained down".
Cell StateCell(const v1::FleetRow& row);

}  // namespace gpuferry
