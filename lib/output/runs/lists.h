#pragma once

#include "gpuferry/v1/service.pb.h"
#include "lib/output/text/terminal.h"

namespace gpuferry::output {

// Without `details`, GPUs that are alike share a row.
std::string RenderDevices(const v1::ListDevicesResponse& devices, const Terminal& terminal,
                          bool details = false);
std::string RenderRunList(const v1::ListRunsResponse& list, const Terminal& terminal);

}  // namespace gpuferry::output
