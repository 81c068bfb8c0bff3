// A fleet before and after, for people to read.
#pragma once

#include "gpuferry/v1/comparison.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

Document DocumentOf(const v1::FleetChange& change, const LayoutLimits& limits);

// For each group its headline case, and the case in which it lost most clearly if that is another.
std::vector<const v1::ChangeRow*> MainRows(const v1::FleetChange& change);
// "all hosts", or a model, a change or both.
std::string GroupInWords(const v1::ChangeRow& row);

}  // namespace gpuferry::output
