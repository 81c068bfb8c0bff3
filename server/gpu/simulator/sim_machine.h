// The simulated machine, and its parts.
#pragma once

#include <memory>

#include "server/gpu/simulator/sim_host.h"
#include "server/machine/host/system_files.h"
#include "server/machine/machine.h"

namespace gpuferry {

std::unique_ptr<Machine> MakeSimMachine(const SimConfig& config);

// The GPU must not outlive its host.
std::unique_ptr<Gpu> MakeSimGpu(SimHost& host, uint32_t index);

std::unique_ptr<Nvml> MakeSimNvml(std::shared_ptr<SimHost> host);

std::string SimBusId(uint32_t gpu);
std::string SimUuid(const SimConfig& config, uint32_t gpu);
std::string SimGpuName(const SimModel& model);
// The number of the other process on a busy GPU.
inline uint32_t SimPid(uint32_t gpu) { return 4100 + gpu; }

// The sysfs, /proc and /dev that Linux would show for the simulated machine.
std::shared_ptr<const SystemFiles> MakeSimFiles(std::shared_ptr<SimHost> host);

}  // namespace gpuferry
