// A copier's own threads, buffers and stream. It knows nothing of the caller's streams.
#pragma once

#include <memory>

#include "staged_copier.h"

namespace gpuferry {

class StagingPool {
 public:
  // For the current device. The first copy makes the threads and buffers.
  static std::unique_ptr<StagingPool> Make(const StagedCopier::Options& options);
  virtual ~StagingPool() = default;

  // Starts at once, and returns when the data has arrived. One copy at a time, of 1 byte or more.
  virtual cudaError_t Copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) = 0;
};

}  // namespace gpuferry
