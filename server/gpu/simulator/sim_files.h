#pragma once

#include <memory>

#include "server/gpu/simulator/sim_host.h"
#include "server/machine/host/system_files.h"

namespace gpuferry {

std::string SimBusId(uint32_t gpu);

// The sysfs, /proc and /dev that Linux would show for the simulated machine.
std::shared_ptr<const SystemFiles> MakeSimFiles(std::shared_ptr<SimHost> host);

}  // namespace gpuferry
