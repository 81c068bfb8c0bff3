#pragma once

#include <string>

#include "gpuferry/v1/spec.pb.h"
#include "lib/base/status.h"

namespace gpuferry {

// Reads a RunSpec in JSON, or the spec of a saved run. Beyond proto JSON, it takes enum values as
// flags spell them, and sizes such as "64MiB". An unknown field is an error.
absl::StatusOr<v1::RunSpec> ParseSpec(const std::string& text);
absl::StatusOr<v1::RunSpec> ReadSpecFile(const std::string& path);

}  // namespace gpuferry
