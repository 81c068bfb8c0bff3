#include "stream_order.h"

namespace gpuferry {
namespace {

// Ten times as slow as an event, but a stream of any context takes it.
cudaError_t AwaitHostFunction(cudaStream_t stream) {
  const cudaHostFn_t nothing = [](void* /*unused*/) {};
  if (const cudaError_t error = cudaLaunchHostFunc(stream, nothing, nullptr)) return error;
  return cudaStreamSynchronize(stream);
}

}  // namespace

cudaError_t AwaitEarlierWork(cudaStream_t stream) {
  cudaEvent_t marker = nullptr;
  if (const cudaError_t error = cudaEventCreateWithFlags(&marker, cudaEventDisableTiming))
    return error;
  cudaError_t error = cudaEventRecord(marker, stream);
  // The wait has to be for the event: the driver puts nothing on the stream for it.
  if (error == cudaSuccess) error = cudaEventSynchronize(marker);
  cudaEventDestroy(marker);
  if (error != cudaErrorInvalidResourceHandle) return error;
  // The stream is another GPU's.
  cudaGetLastError();
  return AwaitHostFunction(stream);
}

cudaError_t CopyUnstaged(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                         cudaStream_t stream) {
  if (const cudaError_t error = cudaMemcpyAsync(to, from, bytes, kind, stream)) return error;
  return cudaStreamSynchronize(stream);
}

}  // namespace gpuferry
