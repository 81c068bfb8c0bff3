// How many of the machine's CPUs are this process's to use, and which. `root` comes before /proc
// and /sys, and is empty but in tests.
#pragma once

#include <sched.h>

#include <string>

namespace gpuferry::accelerator {

// At least 1. It has `allowed` CPUs, and sees `gpus`.
unsigned CpuShare(const std::string& root, unsigned allowed, unsigned gpus);

// Those of `allowed` that are on a PCI device's NUMA node, or all if none is.
cpu_set_t LocalCpus(const std::string& root, std::string bus_id, const cpu_set_t& allowed);

}  // namespace gpuferry::accelerator
