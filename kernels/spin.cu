// The kernels that only let time pass.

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

__global__ void Spin(uint64_t nanoseconds) {
  const uint64_t start = Nanoseconds();
  while (Nanoseconds() - start < nanoseconds) {
  }
}

}  // namespace

void LaunchSpin(const KernelArgs& args, cudaStream_t stream) {
  Spin<<<1, 1, 0, stream>>>(args.nanoseconds);
}

void LaunchGate(GateFlags* flags, uint64_t timeout_ns, cudaStream_t stream) {
  Gate<<<1, 1, 0, stream>>>(flags, timeout_ns);
}

}  // namespace gpuferry
