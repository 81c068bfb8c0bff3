#pragma once

#include <memory>

#include "server/gpu/simulator/config.h"
#include "server/machine/machine.h"

namespace gpuferry {

std::unique_ptr<Machine> MakeSimMachine(const SimConfig& config);

}  // namespace gpuferry
