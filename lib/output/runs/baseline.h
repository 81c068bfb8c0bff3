#pragma once

#include <string>
#include <vector>

#include "gpuferry/v1/run.pb.h"

namespace gpuferry::output {

// For each GPU of a check that did not pass, what later checks will make of it as their baseline.
std::vector<std::string> WhatABaselineAccepts(const v1::Run& run);

}  // namespace gpuferry::output
