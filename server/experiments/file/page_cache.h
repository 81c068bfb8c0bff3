#pragma once

#include <optional>

#include "server/gpu/memory.h"

namespace gpuferry {

// A read-only mapping of the file's first `bytes`.
absl::StatusOr<Buffer> MapFile(int fd, uint64_t bytes);

// The share of the file that is in the page cache. Linux tells only a process that owns the file
// or could write it.
std::optional<double> CachedFraction(int fd, uint64_t bytes);

}  // namespace gpuferry
