#pragma once

#include <vector>

#include "gpuferry/v1/measurement.pb.h"
#include "lib/base/status.h"

namespace gpuferry {

using Measurements = std::vector<v1::Measurement>;

// Where an experiment's results go, and how it learns that it should stop.
class Reporter {
 public:
  virtual ~Reporter() = default;

  // Fills in the experiment and the GPU, and sends them on.
  virtual void Report(const Measurements& measurements) = 0;

  // Sends a heartbeat. An error, such as a cancellation, means that the run must end with it.
  virtual absl::Status Checkpoint() = 0;
};

}  // namespace gpuferry
