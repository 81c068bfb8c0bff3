// The driver's copy functions by their symbols, which cuda.h gives to one version or another.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <string>

#include "preload/accelerator/driver_abi.h"

namespace gpuferry::accelerator {

// As a program gets it from dlsym. Null if this driver lacks it.
inline void* Symbol(const std::string& name) {
  return dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name.c_str());
}

template <typename... Arguments>
CUresult Call(void* function, Arguments... arguments) {
  return reinterpret_cast<CUresult (*)(Arguments...)>(function)(arguments...);
}

inline char* Pointer(CUdeviceptr address) {
  return reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline CUdeviceptr Address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

inline Copy2d Rows2d(bool sending, char* host, size_t host_pitch, char* device, size_t device_pitch,
                     size_t width, size_t height) {
  const Copy2d::End on_host = {.type = kHost, .host = host, .pitch = host_pitch};
  const Copy2d::End on_device = {.type = kDevice, .device = device, .pitch = device_pitch};
  return {sending ? on_host : on_device, sending ? on_device : on_host, width, height};
}

// `function` has the signature of CUDA 12.8 if there is a place for the failed index.
inline CUresult CallBatch(void* function, char** to, char** from, size_t* sizes, size_t count,
                          AccessOrder order, CUstream stream, size_t* failed = nullptr) {
  BatchAttributes attributes = {order};
  size_t first = 0;
  if (failed == nullptr)
    return Call(function, to, from, sizes, count, &attributes, &first, size_t{1}, stream);
  return Call(function, to, from, sizes, count, &attributes, &first, size_t{1}, failed, stream);
}

}  // namespace gpuferry::accelerator
