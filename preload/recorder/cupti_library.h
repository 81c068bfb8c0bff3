// Finds the libcupti that suits the process.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "preload/recorder/cupti_abi.h"

namespace gpuferry::recorder {

// The paths of the process's shared libraries.
std::vector<std::string> LoadedLibraries();

// Paths and sonames, the best first. A libcupti that the program has loaded is the only one: two in
// one process would clash.
std::vector<std::string> CuptiCandidates();

// Nothing if it cannot be loaded, or lacks a function.
std::optional<cupti::Functions> LoadCupti(const std::string& path);

// In the order of the process's own numbers. Empty until the driver has started.
std::vector<std::string> GpuUuids();

}  // namespace gpuferry::recorder
