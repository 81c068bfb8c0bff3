#pragma once

#include <string>
#include <vector>

#include "gpuferry/v1/run.pb.h"

namespace gpuferry::output {

// What another program measured, a sentence for each direction. None if it has no figure.
std::vector<std::string> WhatWasImported(const v1::Run& run);

}  // namespace gpuferry::output
