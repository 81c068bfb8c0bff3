// The CUDA back end's Gpu, and the parts that it is made of.
#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <future>
#include <memory>
#include <string_view>
#include <thread>

#include "lib/base/status.h"
#include "server/gpu/gpu.h"

namespace gpuferry {

// The GPU that CUDA numbers `ordinal`.
absl::StatusOr<std::unique_ptr<Gpu>> OpenCudaGpu(int ordinal);

// For a call that concerns one GPU. Running out of memory is RESOURCE_EXHAUSTED, and leaves CUDA
// usable. Other errors may be sticky.
absl::Status CudaStatus(cudaError_t error, std::string_view action);

// Every kind of memory, on the calling thread's current device.
absl::StatusOr<Buffer> CudaAllocate(MemoryKind kind, uint64_t bytes);
absl::StatusOr<Buffer> CudaRegister(Span pageable, Access access);

// Keeps copying `from` to `to` on a thread and a stream of its own, from construction until Stop.
class CudaTraffic {
 public:
  CudaTraffic(int ordinal, Span to, Span from, bool launches_block);
  absl::Status Stop();

 private:
  absl::Status CopyUntilStopped(int ordinal, Span to, Span from, std::promise<void>& flowing);

  bool launches_block_;
  std::atomic<bool> stopping_ = false;
  absl::Status status_;
  std::thread thread_;
};

}  // namespace gpuferry
