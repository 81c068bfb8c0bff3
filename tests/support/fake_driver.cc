// The calls of the CUDA driver that the staged copier's C interface makes, over the fake runtime;
// and that runtime's controls, for Python.
#include <cuda.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "tests/support/fake_cuda.h"

struct CUctx_st {
  int device;
};

namespace gpuferry::fake_cuda {
namespace {

std::array<CUctx_st, kDevices> primary_contexts = {{{0}, {1}, {2}}};
thread_local std::vector<int> earlier_devices;

template <typename Value>
void Give(void* place, Value value) {
  *static_cast<Value*>(place) = value;
}

}  // namespace

extern "C" {

int fake_violations() { return static_cast<int>(Violations().size()); }
int fake_live_objects() { return LiveObjects(); }
void fake_fail_creation(int nth) { FailCreation(nth); }
void fake_destroy_contexts() { DestroyContexts(); }

size_t fake_pinned_bytes() {
  size_t bytes = 0;
  for (const Region& region : Regions()) bytes += region.device == kHost ? region.size : 0;
  return bytes;
}

// Queues a kernel that writes to `started`, and lasts until `ending` has a byte to read.
void fake_hold(cudaStream_t stream, int started, int ending) {
  Launch(stream, {}, [=] {
    char byte = 0;
    if (write(started, &byte, 1) != 1 || read(ending, &byte, 1) != 1) std::abort();
  });
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuInit(unsigned /*flags*/) {
  static const pid_t first = getpid();
  return first == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuGetErrorString(CUresult /*error*/, const char** text) {
  *text = "the fake driver refused";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = &primary_contexts.at(device);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) { return CUDA_SUCCESS; }

CUresult cuCtxPushCurrent(CUcontext context) {
  cudaGetDevice(&earlier_devices.emplace_back());
  cudaSetDevice(context->device);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* /*context*/) {
  cudaSetDevice(earlier_devices.back());
  earlier_devices.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* names, void** values,
                                CUdeviceptr address) {
  for (const Region& region : Regions()) {
    const auto start = reinterpret_cast<CUdeviceptr>(region.start);
    if (address - start >= region.size) continue;
    for (unsigned i = 0; i < count; ++i) {
      if (names[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        Give(values[i], region.device == kHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
      if (names[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) Give(values[i], region.maker);
      if (names[i] == CU_POINTER_ATTRIBUTE_BUFFER_ID) Give(values[i], region.id);
      if (names[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) Give(values[i], start);
      if (names[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE) Give(values[i], region.size);
    }
  }
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // extern "C"
}  // namespace gpuferry::fake_cuda
