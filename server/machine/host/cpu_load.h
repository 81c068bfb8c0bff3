#pragma once

#include <cstdint>
#include <optional>

#include "server/machine/host/system_files.h"

namespace gpuferry {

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
