#pragma once

#include "client/commands/context.h"

namespace gpuferry {

// Shows a run as it happens, in the context's format, and returns its exit status. `follow` starts
// or finds the run.
absl::StatusOr<int> ShowRunLive(
    const Context& context,
    const std::function<absl::StatusOr<v1::Run>(const connect::RunListener&)>& follow);

}  // namespace gpuferry
