// Cuts a text into the outputs of single invocations.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "lib/analysis/import/pasted_text.h"
#include "lib/analysis/import/shell_command.h"

namespace gpuferry::import {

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
