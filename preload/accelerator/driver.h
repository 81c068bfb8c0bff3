// The driver's own functions, which the accelerator calls for itself.
#pragma once

#include "preload/accelerator/driver_abi.h"

namespace gpuferry::accelerator {

// The allocation or reservation that holds an address. All zeros for pageable memory.
struct Allocation {
  MemoryType type = kUnknown;
  unsigned managed = 0;
  int device = 0;
  // No other allocation of this process ever has the same.
  uint64_t id = 0;
  char* start = nullptr;
  size_t size = 0;

  bool pageable() const { return type == kUnknown && size == 0; }
};

class Driver {
 public:
  // Null until the program has loaded the driver. It takes no lock but the dynamic loader's.
  static const Driver* IfLoaded();
  // For a hook, which is only reached once it has.
  static const Driver& Get() { return *IfLoaded(); }

  // Null if this driver has no such function.
  void* Find(const char* name) const;
  // False if the driver cannot say.
  bool LookUp(const void* address, Allocation& allocation) const;

 private:
  explicit Driver(void* library) : library_(library) {}

  template <typename Function>
  Function* Need(const char* name) {
    void* function = Find(name);
    complete_ = complete_ && function != nullptr;
    return reinterpret_cast<Function*>(function);
  }

  void* library_;
  bool complete_ = true;

 public:
  // Whether it has all of those below, as every driver for CUDA 11 or later does.
  bool complete() const { return complete_; }

#define GPUFERRY_CALL(name, ...) \
  Result (*const name)(__VA_ARGS__) = Need<Result(__VA_ARGS__)>(#name)
  GPUFERRY_CALL(cuCtxGetCurrent, Context*);
  GPUFERRY_CALL(cuCtxGetDevice, int*);
  GPUFERRY_CALL(cuCtxSetCurrent, Context);
  GPUFERRY_CALL(cuDeviceGetCount, int*);
  GPUFERRY_CALL(cuDeviceGetPCIBusId, char*, int, int);
  GPUFERRY_CALL(cuEventCreate, Event*, unsigned);
  GPUFERRY_CALL(cuEventDestroy_v2, Event);
  GPUFERRY_CALL(cuEventQuery, Event);
  GPUFERRY_CALL(cuEventRecord, Event, Stream);
  GPUFERRY_CALL(cuEventSynchronize, Event);
  GPUFERRY_CALL(cuMemGetAddressRange_v2, char**, size_t*, const char*);
  GPUFERRY_CALL(cuMemHostAlloc, char**, size_t, unsigned);
  GPUFERRY_CALL(cuMemcpy2DAsync_v2, const Copy2d*, Stream);
  GPUFERRY_CALL(cuMemcpyAsync, char*, const char*, size_t, Stream);
  GPUFERRY_CALL(cuPointerGetAttributes, unsigned, PointerAttribute*, void**, const void*);
  GPUFERRY_CALL(cuStreamIsCapturing, Stream, int*);
  GPUFERRY_CALL(cuStreamSynchronize, Stream);
  GPUFERRY_CALL(cuThreadExchangeStreamCaptureMode, CaptureMode*);
#undef GPUFERRY_CALL
};

// While any thread captures a graph, pinning memory or waiting for an event would fail and spoil
// the capture, except in this mode.
class RelaxedCapture {
 public:
  RelaxedCapture() { Exchange(); }
  ~RelaxedCapture() { Exchange(); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  void Exchange() { Driver::Get().cuThreadExchangeStreamCaptureMode(&mode_); }

  CaptureMode mode_ = kRelaxedCapture;
};

}  // namespace gpuferry::accelerator
