// Cuts a text into the outputs of single invocations.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lib/analysis/import/pasted_text.h"

namespace gpuferry::import {

inline constexpr std::string_view kBandwidthTestName = "bandwidthTest";
inline constexpr std::string_view kNvbandwidthName = "nvbandwidth";

// The command line that a paste often starts with. It tells what the output does not.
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

struct ProgramOutput {
  std::string_view program;
  std::optional<ShellCommand> command;
  // Not empty. Other programs' lines may be among them, and JSON is the last.
  std::span<const Line> lines;
  // It has no command of its own, and the last one had arguments. That may have been a loop.
  bool follows_arguments = false;
};

// Calls `read` with each output of either program, in order, until it fails.
absl::Status ForEachOutput(std::span<const Line> lines,
                           const std::function<absl::Status(const ProgramOutput&)>& read);

struct ListedGpu {
  uint32_t index = 0;
  std::string name;
  // Its PCI address. Only nvbandwidth prints it, from v0.5.
  std::string address;
};

// "Device 0: NVIDIA H100 (00000000:00:06)", as both programs list a GPU.
std::optional<ListedGpu> GpuListedIn(std::string_view line);

}  // namespace gpuferry::import
