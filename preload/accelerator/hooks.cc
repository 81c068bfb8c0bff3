#include "preload/accelerator/hooks.h"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "preload/accelerator/copy_calls.h"
#include "preload/accelerator/driver.h"
#include "preload/accelerator/loader.h"
#include "preload/accelerator/pinned_memory.h"
#include "preload/accelerator/settings.h"

// Each has a name, a signature from the list after it, and a handler. That takes the driver's
// function and then the arguments. A per-thread name differs only in what the null stream means.
// clang-format off
#define GPUFERRY_PER_THREAD_TOO(X, name, suffix, signature, handler, ...)        \
  X(name, signature, (handler<kLegacyStream __VA_OPT__(,) __VA_ARGS__>))         \
  X(name##suffix, signature, (handler<kPerThreadStream __VA_OPT__(,) __VA_ARGS__>))
#define GPUFERRY_HOOKS(X)                                                                    \
  GPUFERRY_PER_THREAD_TOO(X, cuMemcpy, _ptds, COPY, CopyNow, kUnified, kUnified)             \
  GPUFERRY_PER_THREAD_TOO(X, cuMemcpyHtoD_v2, _ptds, COPY, CopyNow, kDevice, kHost)          \
  GPUFERRY_PER_THREAD_TOO(X, cuMemcpyDtoH_v2, _ptds, COPY, CopyNow, kHost, kDevice)          \
  GPUFERRY_PER_THREAD_TOO(X, cuMemcpyAsync, _ptsz, ASYNC, CopyAsync, kUnified, kUnified)     \
  GPUFERRY_PER_THREAD_TOO(X, cuMemcpyHtoDAsync_v2, _ptsz, ASYNC, CopyAsync, kDevice, kHost)  \
  GPUFERRY_PER_THREAD_TOO(X, cuMemcpyDtoHAsync_v2, _ptsz, ASYNC, CopyAsync, kHost, kDevice)  \
  GPUFERRY_PER_THREAD_TOO(X, cuMemcpy2D_v2, _ptds, COPY_2D, Copy2dNow)                       \
  GPUFERRY_PER_THREAD_TOO(X, cuMemcpy2DUnaligned_v2, _ptds, COPY_2D, Copy2dNow)              \
  GPUFERRY_PER_THREAD_TOO(X, cuMemcpy2DAsync_v2, _ptsz, ASYNC_2D, Copy2dAsync)               \
  GPUFERRY_PER_THREAD_TOO(X, cuMemcpyBatchAsync, _ptsz, BATCH_12, CopyBatch12)               \
  GPUFERRY_PER_THREAD_TOO(X, cuMemcpyBatchAsync_v2, _ptsz, BATCH_13, CopyBatch13)            \
  X(cuMemAllocHost_v2, ALLOCATE, AllocatePinned<>)                                           \
  X(cuMemHostAlloc, ALLOCATE_AS, AllocatePinned<unsigned>)                                   \
  X(cuMemHostRegister_v2, REGISTER, RegisterPinned)                                          \
  X(cuMemFreeHost, RELEASE, ReleasePinned)                                                   \
  X(cuMemHostUnregister, RELEASE, ReleasePinned)                                             \
  X(cuCtxDestroy_v2, CONTEXT, EndContext<Context>)                                           \
  X(cuDevicePrimaryCtxRelease_v2, DEVICE, EndContext<int>)                                   \
  X(cuDevicePrimaryCtxReset_v2, DEVICE, EndContext<int>)                                     \
  X(cuGetProcAddress, RESOLVE_11, Resolve<>)                                                 \
  X(cuGetProcAddress_v2, RESOLVE_12, Resolve<int*>)

#define GPUFERRY_COPY(F) F((char* a, char* b, size_t n), (a, b, n))
#define GPUFERRY_ASYNC(F) F((char* a, char* b, size_t n, Stream s), (a, b, n, s))
#define GPUFERRY_COPY_2D(F) F((const Copy2d* c), (c))
#define GPUFERRY_ASYNC_2D(F) F((const Copy2d* c, Stream s), (c, s))
#define GPUFERRY_BATCH_12(F)                                                                    \
  F((char** a, char** b, size_t* n, size_t c, BatchAttributes* t, size_t* i, size_t k,          \
     size_t* f, Stream s), (a, b, n, c, t, i, k, f, s))
#define GPUFERRY_BATCH_13(F)                                                                    \
  F((char** a, char** b, size_t* n, size_t c, BatchAttributes* t, size_t* i, size_t k,          \
     Stream s), (a, b, n, c, t, i, k, s))
#define GPUFERRY_ALLOCATE(F) F((char** p, size_t n), (p, n))
#define GPUFERRY_ALLOCATE_AS(F) F((char** p, size_t n, unsigned f), (p, n, f))
#define GPUFERRY_REGISTER(F) F((char* p, size_t n, unsigned f), (p, n, f))
#define GPUFERRY_RELEASE(F) F((char* p), (p))
#define GPUFERRY_CONTEXT(F) F((Context c), (c))
#define GPUFERRY_DEVICE(F) F((int d), (d))
#define GPUFERRY_RESOLVE_11(F) F((const char* n, void** p, int v, uint64_t f), (n, p, v, f))
#define GPUFERRY_RESOLVE_12(F)                                                                  \
  F((const char* n, void** p, int v, uint64_t f, int* s), (n, p, v, f, s))
#define GPUFERRY_PARAMETERS(parameters, arguments) parameters
#define GPUFERRY_ARGUMENTS(parameters, arguments) arguments
// clang-format on

namespace gpuferry::accelerator {
namespace {

#define GPUFERRY_ID(name, signature, handler) name##_id,
enum Id { GPUFERRY_HOOKS(GPUFERRY_ID) kHookCount };
#define GPUFERRY_NAME(name, signature, handler) #name,
constexpr std::array<const char*, kHookCount> kNames = {GPUFERRY_HOOKS(GPUFERRY_NAME)};

// The driver's functions, once it is loaded, and where each exported one goes.
std::array<std::atomic<void*>, kHookCount> real_functions;
std::array<std::atomic<void*>, kHookCount> linked_functions;

void* Replace(void* function);

template <typename... Status>
Result Resolve(Result (*real)(const char*, void**, int, uint64_t, Status...), const char* name,
               void** function, int version, uint64_t flags, Status... status) {
  const Result result = real(name, function, version, flags, status...);
  if (result == kSuccess) *function = Replace(*function);
  return result;
}

template <Id kId, auto kHandler, typename... Arguments>
void* Bind(Result (* /*handler*/)(Result (*)(Arguments...), Arguments...)) {
  using Function = Result (*)(Arguments...);
  const Function replacement = [](Arguments... arguments) {
    // A cancelled thread would be unwound by libgcc_s, which aborts in this library's frames.
    int before = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
    const Result result =
        kHandler(reinterpret_cast<Function>(real_functions[kId].load()), arguments...);
    pthread_setcancelstate(before, nullptr);
    return result;
  };
  return reinterpret_cast<void*>(replacement);
}

void* ReplacementOf(size_t id) {
#define GPUFERRY_REPLACEMENT(name, signature, handler) Bind<name##_id, handler>(handler),
  return std::array{GPUFERRY_HOOKS(GPUFERRY_REPLACEMENT)}[id];
}

void LearnDriver() {
  static std::atomic<bool> learned = false;
  const Driver* driver = learned ? nullptr : Driver::IfLoaded();
  if (driver == nullptr) return;
  for (size_t id = 0; id < kHookCount; ++id) real_functions[id] = driver->Find(kNames[id]);
  learned = true;
}

// By address, since a name may stand for any version of a function, or for another library's hook.
void* Replace(void* function) {
  auto* const known = std::find(real_functions.begin(), real_functions.end(), function);
  if (function == nullptr || known == real_functions.end()) return function;
  const bool on = ProgramSettings().on() && Driver::Get().complete();
  return on ? ReplacementOf(known - real_functions.begin()) : function;
}

void* Linked(Id id) {
  if (void* function = linked_functions[id]) return function;
  void* function = NextDefinition(kNames[id]);
  // The driver is outside the global scope, or the caller has a stub that would have loaded it.
  if (function == nullptr) dlopen("libcuda.so.1", RTLD_LAZY);
  LearnDriver();
  dlerror();
  return linked_functions[id] = Replace(function != nullptr ? function : real_functions[id].load());
}

size_t IdOf(const char* name) {
  const auto same = [name](const char* hooked) { return std::strcmp(name, hooked) == 0; };
  return std::ranges::find_if(kNames, same) - kNames.begin();
}

}  // namespace

#define GPUFERRY_EXPORT(name, signature, handler)                                            \
  extern "C"                                                                                 \
      [[gnu::visibility("default")]] Result name GPUFERRY_##signature(GPUFERRY_PARAMETERS) { \
    const auto function = reinterpret_cast<decltype(&(name))>(Linked(name##_id));            \
    return function == nullptr ? kNotInitialized                                             \
                               : function GPUFERRY_##signature(GPUFERRY_ARGUMENTS);          \
  }
GPUFERRY_HOOKS(GPUFERRY_EXPORT)

bool IsHooked(const char* name) { return IdOf(name) < kHookCount; }

void* FindHooked(void* handle, const char* name) noexcept {
#define GPUFERRY_ADDRESS(name, signature, handler) reinterpret_cast<void*>(name),
  const std::array exported = {GPUFERRY_HOOKS(GPUFERRY_ADDRESS)};
  const size_t id = IdOf(name);
  // First, so that dlerror speaks of the program's own lookup.
  LearnDriver();
  void* found = NextDlsym()(handle, name);
  // A program that probes for the driver must not take this library for it.
  if (found == exported[id] && real_functions[id] == nullptr) return NextDefinition(name);
  return Replace(found);
}

}  // namespace gpuferry::accelerator
