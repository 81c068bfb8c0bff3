// The command line that a paste often starts with. It tells what the output leaves unsaid.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lib/analysis/import/pasted_text.h"

namespace gpuferry::import {

inline constexpr std::string_view kBandwidthTestName = "bandwidthTest";
inline constexpr std::string_view kNvbandwidthName = "nvbandwidth";

struct ShellCommand {
  // One of the two names above.
  std::string_view program;
  std::vector<std::string> arguments;
  // The prompt's or ssh's host and CUDA_VISIBLE_DEVICES, which decide what a GPU's number means.
  // Never empty.
  std::string numbering;
  // More than one if backslashes continue it.
  size_t lines = 1;
};

// The command in the first of `lines`, if it runs either program.
std::optional<ShellCommand> ParseShellCommand(std::span<const Line> lines);

}  // namespace gpuferry::import
