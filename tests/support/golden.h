// For a conclusion that has no field of its own, and is only in a finding's words.
#pragma once

#include <string>
#include <vector>

#include "gpuferry/v1/measurement.pb.h"

namespace gpuferry {

// Compares the findings' messages and advice with tests/server/golden/SUITE.TEST.txt, so a test can
// call it once. GPUFERRY_UPDATE_GOLDEN=1 rewrites the file.
void ExpectGoldenWords(const std::vector<v1::Finding>& findings);

}  // namespace gpuferry
