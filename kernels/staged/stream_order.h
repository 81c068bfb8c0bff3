// The one rule that orders a staged copy: neither end is touched until AwaitEarlierWork returns.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace gpuferry {

// Waits for all that a kernel queued on the stream now would wait for. cudaStreamSynchronize does
// not: on a blocking stream, it leaves out the legacy default stream's work.
cudaError_t AwaitEarlierWork(cudaStream_t stream);

// Has the driver make the copy, and waits for it. This also needs the earlier work to have ended,
// since the driver reads a small pageable source during the call, and not in stream order.
cudaError_t CopyUnstaged(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                         cudaStream_t stream);

}  // namespace gpuferry
