#pragma once

#include "server/experiments/core/experiment.h"
#include "server/machine/machine.h"
#include "server/worker/job_channel.h"

namespace gpuferry {

struct TurnOutcome {
  absl::Status status;
  // Whether the GPU was left with an error, which only a new process is sure to clear.
  bool gpu_failed = false;
  // Whether it stopped for another process.
  bool yielded = false;
  absl::Status late_error;
};

// One GPU's turn in a job: it is opened, measured by `body`, and its link is read. What is added to
// `results` is also sent. `together` is every GPU of an experiment that uses them at once, or
// empty.
using TurnBody = std::function<absl::Status(RunContext&)>;
TurnOutcome RunTurn(const worker::v1::Job& job, Machine& machine, JobChannel& channel,
                    std::vector<PeerGpu> together, const TurnBody& body, GpuResults& results);

}  // namespace gpuferry
