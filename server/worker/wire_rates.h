#pragma once

#include "server/experiments/core/experiment.h"
#include "server/machine/host/nvml.h"

namespace gpuferry {

// After a check: adds its pinned bandwidth to the device's diagnostics as the traffic counters see
// it, which is the ceiling of `top`. It adds nothing where the counters are missing or implausible.
absl::Status MeasureWireRates(const Nvml& nvml, Gpu& gpu, GpuResults& results);

}  // namespace gpuferry
