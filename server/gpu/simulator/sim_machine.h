#pragma once

#include <memory>

#include "server/gpu/machine.h"
#include "server/gpu/simulator/config.h"

namespace gpuferry {

std::unique_ptr<Machine> MakeSimMachine(const SimConfig& config);

}  // namespace gpuferry
