#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lib/base/status.h"

namespace gpuferry {

// A child process, started without a shell. Unless detached, it is killed with its owner.
class Process {
 public:
  struct Options {
    // The program, looked up on PATH if it has no slash, and its arguments.
    std::vector<std::string> arguments;
    // From the child's descriptor number to one of ours.
    std::map<int, int> descriptors;
    // "NAME=value" entries that add to or replace our own environment.
    std::vector<std::string> environment;
    // Keeps the terminal's Ctrl-C from reaching the child.
    bool own_process_group = false;
  };

  static absl::StatusOr<Process> Start(const Options& options);

  Process(Process&& other) noexcept;
  Process& operator=(Process&& other) noexcept;
  ~Process();

  pid_t pid() const { return pid_; }
  void Signal(int signal) const;

  // The status from waitpid once the child has ended; nothing if it still runs after the timeout.
  std::optional<int> Wait(double timeout_seconds);

  // Lets the child outlive this object.
  void Detach() { pid_ = -1; }

 private:
  explicit Process(pid_t pid) : pid_(pid) {}

  pid_t pid_;
  std::optional<int> status_;
};

// As exec takes its arguments.
std::vector<char*> NullTerminated(std::vector<std::string>& strings);

// "exited with status 1" or "was killed by signal 11 (Segmentation fault)".
std::string DescribeExit(int wait_status);

// The path of a program installed beside the running one, or else its bare name.
std::string SiblingProgram(const std::string& name);

// The path of a library that is installed with the running program, to be loaded into another.
absl::StatusOr<std::string> InstalledLibrary(const std::string& name);

}  // namespace gpuferry
