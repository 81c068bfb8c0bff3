#pragma once

#include <atomic>

#include "server/machine/machine.h"
#include "server/worker/job_channel.h"

namespace gpuferry {

// Carries out one run: takes the host, measures each GPU, and draws the findings. Events and
// heartbeats go to `send` as they happen. It stops at the next sample once `cancelled` is set.
worker::v1::Done RunJob(const worker::v1::Job& job, Machine& machine,
                        const std::atomic<bool>& cancelled, const ReplySink& send);

}  // namespace gpuferry
