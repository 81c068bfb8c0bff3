// A fake CUDA runtime with several devices, for running the real back end without a GPU. Work is
// put off until something waits for it, so missing synchronisation gives wrong data. It enforces
// CUDA's rules on the current device, on whose stream or event it is, and on peer access. It
// orders work no more than the driver does: see cudaStreamSynchronize, cudaEventRecord and Copy.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace gpuferry::fake_cuda {

// Only devices 0 and 1 can have peer access.
inline constexpr int kDevices = 3;

// Forgets earlier violations and failures, and sets the devices' compute capability, such as 70.
void Reset(int capability);

// The rules that have been broken since.
std::vector<std::string> Violations();
// Allocations, streams and events that still exist, and pairs that have peer access.
int LiveObjects();
int PeerLinks();

// Managed, pinned and registered memory is the host's, which every device can reach.
inline constexpr int kHost = -1;

struct Region {
  const char* start;
  size_t size;
  int device;
  // The device that was current when it was made.
  int maker;
  uint64_t id;
};

std::vector<Region> Regions();

// Ends every allocation, stream and event, as resetting each device does.
void DestroyContexts();

// The `nth` call, from 1, that makes an allocation, a stream or an event runs out of memory.
void FailCreation(int nth);

// Until the next Reset, making a context fails so, in that compute mode; or counting the GPUs does.
void FailContext(cudaError_t error, cudaComputeMode mode);
void FailCount(cudaError_t error);

// Queues a kernel, which reads or writes `pointers` and which `run` stands for.
void Launch(cudaStream_t stream, const std::vector<const void*>& pointers,
            std::function<void()> run);

}  // namespace gpuferry::fake_cuda
