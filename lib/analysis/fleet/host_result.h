#pragma once

#include <string>

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry::fleet {

// What one host of a fleet gave.
struct HostResult {
  std::string host;
  v1::HostStatus status = v1::HOST_STATUS_MEASURED;
  // Empty unless the host got as far as a run.
  v1::Run run;
  // Why there is no result.
  v1::RunError error;

  // From a run that has ended, under the name that it was saved with.
  static HostResult Of(v1::Run run);
};

}  // namespace gpuferry::fleet
