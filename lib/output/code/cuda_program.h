#pragma once

#include <optional>
#include <string>

#include "gpuferry/v1/run.pb.h"
#include "lib/base/status.h"

namespace gpuferry::output {

// A whole CUDA program that does what one case of an overlap or advise run did, checks its result
// and prints its time. The case is the one that the run advises, or else `strategy` at its fastest
// on the same problem. `gpu` defaults to the first that was measured.
absl::StatusOr<std::string> CudaProgramOf(const v1::Run& run, std::optional<uint32_t> gpu,
                                          std::optional<v1::Strategy> strategy);

}  // namespace gpuferry::output
