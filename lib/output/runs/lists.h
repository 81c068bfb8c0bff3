// A host's GPUs, its runs, and the recipes, for people to read.
#pragma once

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/service.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

// Without details, GPUs that are alike share a row.
Document DocumentOf(const v1::ListDevicesResponse& devices, const LayoutLimits& limits);
Document DocumentOf(const v1::ListRunsResponse& list, const LayoutLimits& limits);
// A list of one recipe describes it in full.
Document DocumentOf(const v1::RecipeList& list, const LayoutLimits& limits);

}  // namespace gpuferry::output
