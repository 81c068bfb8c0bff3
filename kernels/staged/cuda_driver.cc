#include "cuda_driver.h"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <atomic>

namespace gpuferry {
namespace {

[[noreturn]] void FailToLoad() {
  throw StagedError(GPUFERRY_STAGED_FAILED,
                    std::string("cannot load the NVIDIA driver: ") + dlerror());
}

struct DriverApi {
  template <typename Function>
  Function* Find(const char* name) const {
    void* function = library == nullptr ? nullptr : dlsym(library, name);
    if (function == nullptr) FailToLoad();
    return reinterpret_cast<Function*>(function);
  }

  void* library = dlopen("libcuda.so.1", RTLD_NOW);
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define GPUFERRY_DRIVER_CALL(name) decltype(::name)* name = Find<decltype(::name)>(#name)
  GPUFERRY_DRIVER_CALL(cuInit);
  GPUFERRY_DRIVER_CALL(cuGetErrorString);
  GPUFERRY_DRIVER_CALL(cuPointerGetAttributes);
  GPUFERRY_DRIVER_CALL(cuDeviceGet);
  GPUFERRY_DRIVER_CALL(cuDevicePrimaryCtxRetain);
  GPUFERRY_DRIVER_CALL(cuDevicePrimaryCtxRelease_v2);
  GPUFERRY_DRIVER_CALL(cuCtxPushCurrent_v2);
  GPUFERRY_DRIVER_CALL(cuCtxPopCurrent_v2);
#undef GPUFERRY_DRIVER_CALL
};

const DriverApi& Api() {
  static const DriverApi api;
  return api;
}

void Check(CUresult result, const char* action) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  Api().cuGetErrorString(result, &text);
  throw StagedError(GPUFERRY_STAGED_FAILED,
                    std::string("CUDA cannot ") + action + ": " +
                        (text != nullptr ? text : "error " + std::to_string(result)));
}

}  // namespace

void InitDriver() {
  static std::atomic<pid_t> owner = 0;
  const pid_t self = getpid();
  const pid_t known = owner;
  if (known == self) return;
  // The driver gives this result if the parent used CUDA, though not through us.
  const CUresult result = known == 0 ? Api().cuInit(0) : CUDA_ERROR_NOT_INITIALIZED;
  if (result == CUDA_ERROR_NOT_INITIALIZED) {
    throw StagedError(GPUFERRY_STAGED_FORKED,
                      "CUDA does not work in a process that was forked from one that had used it");
  }
  Check(result, "start");
  owner = self;
}

PointerAttributes AttributesOf(const void* address) {
  PointerAttributes is;
  std::array names = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
                      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_CONTEXT,
                      CU_POINTER_ATTRIBUTE_BUFFER_ID,      CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                      CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, names.size()> values = {
      &is.memory_type, &is.managed, &is.ordinal, static_cast<void*>(&is.context),
      &is.buffer_id,   &is.start,   &is.size};
  Check(Api().cuPointerGetAttributes(names.size(), names.data(), values.data(),
                                     reinterpret_cast<CUdeviceptr>(address)),
        "look up a pointer");
  return is;
}

PrimaryContext::PrimaryContext(int ordinal) {
  Check(Api().cuDeviceGet(&device_, ordinal), "find the GPU");
  Check(Api().cuDevicePrimaryCtxRetain(&context_, device_), "open the GPU");
  const CUresult pushed = Api().cuCtxPushCurrent_v2(context_);
  if (pushed != CUDA_SUCCESS) Api().cuDevicePrimaryCtxRelease_v2(device_);
  Check(pushed, "select the GPU");
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the driver.
PrimaryContext::~PrimaryContext() {
  Api().cuCtxPopCurrent_v2(&context_);
  Api().cuDevicePrimaryCtxRelease_v2(device_);
}

}  // namespace gpuferry
