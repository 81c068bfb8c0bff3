// The kernels' launchers. Each queues its kernel and returns; errors surface in cudaGetLastError.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/args.h"

namespace gpuferry {

// Whether the copy kernel's source is host memory, which must never be served from a GPU cache.
enum class CopySource { kDevice, kHost };

void LaunchCopy(const KernelArgs& args, CopySource source, int multiprocessors,
                cudaStream_t stream);
// Moves inputs[0], in host memory, to output, and inputs[1] to second_output, in host memory.
void LaunchDuplexCopy(const KernelArgs& args, cudaStream_t stream);
void LaunchTransform(const KernelArgs& args, cudaStream_t stream);
// Both ranges, and every offset, are aligned to 16 bytes.
void LaunchGather(const KernelArgs& args, cudaStream_t stream);
void LaunchScatter(const KernelArgs& args, cudaStream_t stream);
void LaunchAdd(const KernelArgs& args, cudaStream_t stream);
void LaunchHypot(const KernelArgs& args, cudaStream_t stream);
void LaunchPolar(const KernelArgs& args, cudaStream_t stream);
void LaunchMatmul(const KernelArgs& args, cudaStream_t stream);
void LaunchHeat(const KernelArgs& args, cudaStream_t stream);
void LaunchSynthetic(const KernelArgs& args, cudaStream_t stream);
void LaunchSpin(const KernelArgs& args, cudaStream_t stream);

// `data` is aligned to 8 bytes. The check lowers `*first_wrong` to the first offset that differs.
void LaunchFill(void* data, uint64_t bytes, Pattern pattern, cudaStream_t stream);
void LaunchCheck(const void* data, uint64_t bytes, Pattern pattern, unsigned long long* first_wrong,
                 cudaStream_t stream);

// In mapped host memory.
struct GateFlags {
  volatile int open;
  volatile int timed_out;
};

// Holds the stream until `flags->open` is set, or sets `flags->timed_out` and lets go.
void LaunchGate(GateFlags* flags, uint64_t timeout_ns, cudaStream_t stream);

}  // namespace gpuferry
