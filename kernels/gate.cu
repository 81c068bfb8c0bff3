#include "kernels/launch.h"

namespace gpuferry {
namespace {

__device__ uint64_t Nanoseconds() {
  uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void Gate(GateFlags* flags, uint64_t timeout_ns) {
  const uint64_t start = Nanoseconds();
  while (flags->open == 0) {
    if (Nanoseconds() - start > timeout_ns) {
      flags->timed_out = 1;
      return;
    }
  }
}

}  // namespace

void LaunchGate(GateFlags* flags, uint64_t timeout_ns, cudaStream_t stream) {
  Gate<<<1, 1, 0, stream>>>(flags, timeout_ns);
}

}  // namespace gpuferry
