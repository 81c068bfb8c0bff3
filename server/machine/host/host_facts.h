// What Linux says about this host and this process's share of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/machine/host/system_files.h"

namespace gpuferry {

struct HostFacts {
  std::string name;
  std::optional<std::string> cpu;
  std::optional<std::string> kernel;
  bool virtual_machine = false;
  // The lowest of the machine's, the cpuset's and the cgroup's.
  uint32_t threads = 1;
  uint64_t memory_bytes = 0;
  bool memory_set_by_cgroup = false;
  // What can be allocated now without swapping or passing the cgroup's limit.
  uint64_t available_bytes = 0;
};

// The CPUs that the calling thread may run on.
std::vector<int> AllowedCpus();

// `root` goes before /proc and /sys.
HostFacts ReadHostFacts(const std::string& root = "");

// The part of that which sets the threads and the memory.
void ReadHostLimits(const SystemFiles& files, HostFacts& facts);

}  // namespace gpuferry
