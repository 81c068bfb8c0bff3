// What a run says beyond its figures, and what that does to a comparison.
#pragma once

#include <map>

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry::compare {

// Whether other work may have slowed it, by its own mark or by its check's verdict.
bool WasDisturbed(const v1::Run& run, const v1::Measurement& measurement);

// Adds findings and doubts. `counterparts` gives the number in `before` of each GPU of `after`.
void CompareEvidence(const v1::Run& before, const v1::Run& after,
                     const std::map<uint32_t, uint32_t>& counterparts, v1::Comparison& comparison);

}  // namespace gpuferry::compare
