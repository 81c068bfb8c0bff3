#pragma once

#include "lib/base/clock.h"
#include "server/machine/machine.h"
#include "server/worker/job_channel.h"

namespace gpuferry {

// Sends a TrafficSample of the GPU each second. It returns once nothing uses the GPU.
void SampleWhileInUse(const v1::Device& device, const Machine& machine, Clock& clock,
                      const ReplySink& send);

}  // namespace gpuferry
