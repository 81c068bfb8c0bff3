// The kernels' launchers for the fake CUDA runtime. Each queues the kernel's CPU version.

#include "kernels/launch.h"
#include "server/experiments/workloads/cpu_kernels.h"
#include "server/gpu/kernel.h"
#include "tests/support/fake_cuda.h"

namespace gpuferry {
namespace {

void Launch(const Kernel& kernel, const KernelArgs& args, cudaStream_t stream) {
  std::vector<const void*> pointers(std::begin(args.inputs), std::end(args.inputs));
  pointers.insert(pointers.end(), {args.output, args.second_output, args.offsets});
  fake_cuda::Launch(stream, pointers,
                    [&kernel, args] { kernel.run_on_cpu(args, 0, kernel.items(args)); });
}

}  // namespace

void LaunchCopy(const KernelArgs& args, CopySource /*source*/, int /*multiprocessors*/,
                cudaStream_t stream) {
  Launch(kCopyKernel, args, stream);
}
void LaunchDuplexCopy(const KernelArgs& args, cudaStream_t stream) {
  Launch(kDuplexCopyKernel, args, stream);
}
void LaunchTransform(const KernelArgs& args, cudaStream_t stream) {
  Launch(kTransformKernel, args, stream);
}
void LaunchGather(const KernelArgs& args, cudaStream_t stream) {
  Launch(kGatherKernel, args, stream);
}
void LaunchScatter(const KernelArgs& args, cudaStream_t stream) {
  Launch(kScatterKernel, args, stream);
}
void LaunchAdd(const KernelArgs& args, cudaStream_t stream) { Launch(kAddKernel, args, stream); }
void LaunchHypot(const KernelArgs& args, cudaStream_t stream) {
  Launch(kHypotKernel, args, stream);
}
void LaunchPolar(const KernelArgs& args, cudaStream_t stream) {
  Launch(kPolarKernel, args, stream);
}
void LaunchMatmul(const KernelArgs& args, cudaStream_t stream) {
  Launch(kMatmulKernel, args, stream);
}
void LaunchHeat(const KernelArgs& args, cudaStream_t stream) { Launch(kHeatKernel, args, stream); }
void LaunchSynthetic(const KernelArgs& args, cudaStream_t stream) {
  Launch(kSyntheticKernel, args, stream);
}
void LaunchSpin(const KernelArgs& args, cudaStream_t stream) { Launch(kSpinKernel, args, stream); }

void LaunchFill(void* data, uint64_t bytes, Pattern pattern, cudaStream_t stream) {
  fake_cuda::Launch(stream, {data},
                    [=] { FillOnHost(static_cast<std::byte*>(data), 0, bytes, pattern); });
}

void LaunchCheck(const void* data, uint64_t bytes, Pattern pattern, unsigned long long* first_wrong,
                 cudaStream_t stream) {
  fake_cuda::Launch(stream, {data, first_wrong}, [=] {
    *first_wrong = FindWrongByteOnHost(static_cast<const std::byte*>(data), 0, bytes, pattern)
                       .value_or(*first_wrong);
  });
}

// All work waits anyway.
void LaunchGate(GateFlags* flags, uint64_t /*timeout_ns*/, cudaStream_t stream) {
  fake_cuda::Launch(stream, {flags}, [] {});
}

}  // namespace gpuferry
