// The fake driver's copies, in every version, and the functions that hand them out.
#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "preload/accelerator/driver_abi.h"
#include "tests/accelerator/fake_driver.h"
#include "tests/accelerator/fake_state.h"

namespace fake {
namespace {

namespace abi = gpuferry::accelerator;

constexpr size_t kLargestEagerSend = size_t{2} << 20;
// Under the accelerator's threshold, or it would take the copy engine's memmove for the program's.
constexpr size_t kBurst = size_t{1} << 20;

struct Copy {
  char* to;
  char* from;
  size_t width;
  size_t height = 1;
  size_t to_pitch = width;
  size_t from_pitch = width;
  bool to_pageable = false;
  bool from_pageable = false;

  // From addresses to where the bytes are. False if the driver refuses them.
  bool Locate() {
    if (to == nullptr || from == nullptr || width > to_pitch || width > from_pitch) return false;
    to_pageable = RegionAt(to) == nullptr;
    from_pageable = RegionAt(from) == nullptr;
    to = BytesAt(to, (height - 1) * to_pitch + width).value_or(nullptr);
    from = BytesAt(from, (height - 1) * from_pitch + width).value_or(nullptr);
    return to != nullptr && from != nullptr;
  }

  void operator()() const {
    for (size_t row = 0; row < height; ++row) {
      for (size_t x = 0; x < width; x += kBurst) {
        std::memmove(to + row * to_pitch + x, from + row * from_pitch + x,
                     std::min(kBurst, width - x));
      }
    }
  }
};

// The calling thread reads or writes pageable memory, so that a fault is its own.
CUresult Make(Call& call, const Copy& copy, CUstream stream, bool synchronous) {
  if (stream->capture != nullptr || (!copy.to_pageable && !copy.from_pageable)) {
    const Operations queued = Enqueue(stream, copy);
    if (synchronous) call.Await(queued);
    return CUDA_SUCCESS;
  }
  const size_t bytes = copy.width * copy.height;
  const auto staged = std::shared_ptr<char[]>(new char[bytes]);
  const Copy in = {staged.get(), copy.from, copy.width, copy.height, copy.width, copy.from_pitch};
  const Copy out = {copy.to, staged.get(), copy.width, copy.height, copy.to_pitch, copy.width};
  if (copy.to_pageable) {
    call.Await(Enqueue(stream, in));
    call.Unlocked(out);
    return CUDA_SUCCESS;
  }
  if (synchronous || (bytes > kLargestEagerSend && !call->another_driver))
    call.Await(Before(stream));
  call.Unlocked(in);
  Enqueue(stream, [staged, out] { out(); });
  return CUDA_SUCCESS;
}

CUresult Make(Copy copy, CUstream handle, bool synchronous, const char* name) {
  Call call(name);
  if (!call || copy.width * copy.height == 0) return call.error;
  CUstream stream = Resolve(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  return copy.Locate() ? Make(call, copy, stream, synchronous) : CUDA_ERROR_INVALID_VALUE;
}

Copy Of(const abi::Copy2d* copy) {
  const auto start = [&](const abi::Copy2d::End& end) -> char* {
    char* base = end.type == abi::kHost ? end.host : end.device;
    const bool fits = base != nullptr && end.x + copy->width <= end.pitch;
    return fits ? base + end.y * end.pitch + end.x : nullptr;
  };
  return {start(copy->to), start(copy->from), copy->width,
          copy->height,    copy->to.pitch,    copy->from.pitch};
}

CUresult Batch(char** to, char** from, const size_t* sizes, size_t count,
               const abi::BatchAttributes* attributes, size_t* failed, CUstream handle) {
  Call call;
  if (!call) return call.error;
  CUstream stream = Resolve(handle);
  const abi::AccessOrder order = attributes->source_order;
  if (stream == current->legacy || order == abi::kInvalidOrder) return CUDA_ERROR_INVALID_VALUE;
  for (size_t i = 0; i < count; ++i) {
    Copy copy{to[i], from[i], sizes[i]};
    if (!copy.Locate()) {
      if (failed != nullptr) *failed = i;
      return CUDA_ERROR_INVALID_VALUE;
    }
    if (order == abi::kDuringCall && copy.from_pageable) {
      const std::string source(copy.from, copy.width);
      Enqueue(stream, [copy, source] { source.copy(copy.to, copy.width); });
      continue;
    }
    const Operations queued = Enqueue(stream, copy);
    if (order == abi::kDuringCall ? copy.to_pageable
                                  : order == abi::kInStreamOrder && copy.from_pageable)
      call.Await(queued);
  }
  return CUDA_SUCCESS;
}

CUresult OfTheFuture() { return CUDA_ERROR_NOT_SUPPORTED; }

// Its own functions, which a preloaded library does not interpose on.
void* Own(const std::string& name) {
  static const auto libc_dlsym =
      reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  return libc_dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), name.c_str());
}

CUresult GetProcAddress(const std::string& name, void** function, int version, uint64_t flags) {
  const bool older = (name == "cuGetProcAddress" && version < 12000) ||
                     (name == "cuMemcpyBatchAsync" && version < 13000);
  const std::string base = name + (older || Own(name + "_v2") == nullptr ? "" : "_v2");
  *function = Own(base);
  for (const char* suffix : {"_ptds", "_ptsz"}) {
    void* variant = Own(base + suffix);
    if (variant != nullptr && (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0)
      *function = variant;
  }
  if (version >= abi::kFutureCuda) *function = reinterpret_cast<void*>(OfTheFuture);
  return *function == nullptr ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS;
}

}  // namespace

// By their symbols, since cuda.h gives most of these names to one version or another.
#define FAKE(symbol, ...)                           \
  CUresult Fake_##symbol(__VA_ARGS__) asm(#symbol); \
  CUresult Fake_##symbol(__VA_ARGS__)
#define FAKE_LINEAR(now, later, null_stream)                                        \
  FAKE(now, char* to, char* from, size_t bytes) {                                   \
    return Make({to, from, bytes}, null_stream, true, #now);                        \
  }                                                                                 \
  FAKE(later, char* to, char* from, size_t bytes, CUstream stream) {                \
    return Make({to, from, bytes}, stream ? stream : (null_stream), false, #later); \
  }
#define FAKE_COPIES(ds, sz, null_stream)                                                        \
  FAKE_LINEAR(cuMemcpy##ds, cuMemcpyAsync##sz, null_stream)                                     \
  FAKE_LINEAR(cuMemcpyHtoD_v2##ds, cuMemcpyHtoDAsync_v2##sz, null_stream)                       \
  FAKE_LINEAR(cuMemcpyDtoH_v2##ds, cuMemcpyDtoHAsync_v2##sz, null_stream)                       \
  FAKE(cuMemcpy2D_v2##ds, const abi::Copy2d* copy) {                                            \
    return Make(Of(copy), null_stream, true, "");                                               \
  }                                                                                             \
  FAKE(cuMemcpy2DUnaligned_v2##ds, const abi::Copy2d* copy) {                                   \
    return Make(Of(copy), null_stream, true, "");                                               \
  }                                                                                             \
  FAKE(cuMemcpy2DAsync_v2##sz, const abi::Copy2d* copy, CUstream stream) {                      \
    return Make(Of(copy), stream ? stream : (null_stream), false, "cuMemcpy2DAsync_v2");        \
  }                                                                                             \
  FAKE(cuMemcpyBatchAsync##sz, char** to, char** from, size_t* sizes, size_t count,             \
       abi::BatchAttributes* attributes, size_t*, size_t, size_t* failed, CUstream stream) {    \
    return Batch(to, from, sizes, count, attributes, failed, stream ? stream : (null_stream));  \
  }                                                                                             \
  FAKE(cuMemcpyBatchAsync_v2##sz, char** to, char** from, size_t* sizes, size_t count,          \
       abi::BatchAttributes* attributes, size_t*, size_t, CUstream stream) {                    \
    return Batch(to, from, sizes, count, attributes, nullptr, stream ? stream : (null_stream)); \
  }
#undef cuMemcpyBatchAsync
#undef cuGetProcAddress
FAKE_COPIES(, , CU_STREAM_LEGACY)
FAKE_COPIES(_ptds, _ptsz, CU_STREAM_PER_THREAD)

FAKE(cuGetProcAddress, const char* name, void** function, int version, uint64_t flags) {
  return GetProcAddress(name, function, version, flags);
}

FAKE(cuGetProcAddress_v2, const char* name, void** function, int version, uint64_t flags,
     int* /*status*/) {
  return GetProcAddress(name, function, version, flags);
}

}  // namespace fake
