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

  bool IsWsl() const { return kernel && kernel->find("-microsoft-") != std::string::npos; }
};

// The CPUs that the calling thread may run on.
std::vector<int> AllowedCpus();

// `root` goes before /proc and /sys.
HostFacts ReadHostFacts(const std::string& root = "");

// The part of that which sets the threads and the memory.
void ReadHostLimits(const SystemFiles& files, HostFacts& facts);

// The host's CPU time so far, in clock ticks.
struct CpuTimes {
  // Of all CPUs, idle or not.
  uint64_t total = 0;
  uint64_t busy = 0;
  // The part of `busy` that was this process's.
  uint64_t own = 0;
  uint32_t cpus = 0;
};

CpuTimes ReadCpuTimes(const SystemFiles& files);

// How many CPUs other processes kept busy in between. Nothing if too few ticks have passed to say.
std::optional<double> CpusBusyElsewhere(const CpuTimes& start, const CpuTimes& end);

}  // namespace gpuferry
