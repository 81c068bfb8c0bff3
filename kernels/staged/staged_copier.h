// Copies between pageable host memory and a GPU, several times faster than cudaMemcpy does. A pool
// of threads moves chunks through small pinned buffers while the copy engine works on others.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>

namespace gpuferry {

class StagedCopier {
 public:
  struct Options {
    // The most threads to use, the caller's included. Fewer if the process has fewer CPUs.
    unsigned threads = 16;
    // Each thread has two pinned buffers of this size.
    size_t chunk_bytes = size_t{2} << 20;
    // Smaller copies go to cudaMemcpy, which is quicker for them.
    size_t smallest_bytes = size_t{512} << 10;

    size_t PinnedBytes() const { return 2 * chunk_bytes * threads; }
  };

  // For the current device. The first large copy makes the threads and buffers, which take on the
  // CPU affinity and memory policy of the thread that calls it.
  StagedCopier();
  explicit StagedCopier(const Options& options);
  ~StagedCopier();

  // Any size and alignment. A copy begins when a kernel queued on `after` would, and returns when
  // the data has arrived. One copy at a time.
  cudaError_t ToDevice(void* device, const void* host, size_t bytes, cudaStream_t after = nullptr);
  cudaError_t ToHost(void* host, const void* device, size_t bytes, cudaStream_t after = nullptr);

 private:
  class Pool;
  std::unique_ptr<Pool> pool_;
};

}  // namespace gpuferry
