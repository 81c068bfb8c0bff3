// A fleet before and after, for people to read.
#pragma once

#include "client/render/brief.h"
#include "gpuferry/v1/comparison.pb.h"

namespace gpuferry {

Brief BriefOf(const v1::FleetChange& change, const Room& room);

// For each group its headline case, and the case in which it lost most clearly if that is another.
std::vector<const v1::ChangeRow*> MainRows(const v1::FleetChange& change);
// "all hosts", or a model, a change or both.
std::string GroupInWords(const v1::ChangeRow& row);

}  // namespace gpuferry
