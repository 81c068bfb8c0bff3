// Whose a process on a GPU is, from /proc.
#pragma once

#include <optional>

#include "gpuferry/v1/traffic.pb.h"
#include "server/machine/host/system_files.h"

namespace gpuferry {

// NVML may leave out the processes of other PID namespaces. The host's holds them all.
bool SeesEveryProcess(const SystemFiles& files);

// The real user of that process, if it can be read.
std::optional<uint32_t> UserOfProcess(const SystemFiles& files, uint32_t pid);

// `pid` is NVML's number for it. The user is left as a number.
v1::GpuProcess DescribeProcess(const SystemFiles& files, uint32_t pid);

}  // namespace gpuferry
