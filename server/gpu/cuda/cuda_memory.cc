
#include <cstdlib>
#include <memory>

#include "lib/base/units.h"
#include "server/gpu/cuda/cuda_gpu.h"

namespace gpuferry {
namespace {

std::string Allocating(MemoryKind kind, uint64_t bytes) {
  return fmt::format("allocate {} of {} memory", FormatBytes(bytes), NameOf(kind));
}

// The device address is asked for, since it differs from the host's for write-combined memory and
// on some systems for registered memory.
absl::StatusOr<Buffer> Mapped(Buffer buffer) {
  void* device = nullptr;
  RETURN_IF_ERROR(
      CudaStatus(cudaHostGetDevicePointer(&device, buffer->host, 0), "map host memory"));
  buffer->device = static_cast<std::byte*>(device);
  return buffer;
}

absl::StatusOr<Buffer> AllocatePinned(MemoryKind kind, uint64_t bytes) {
  const unsigned flags = cudaHostAllocPortable | cudaHostAllocMapped |
                         (kind == MemoryKind::kWriteCombined ? cudaHostAllocWriteCombined : 0);
  void* data = nullptr;
  RETURN_IF_ERROR(CudaStatus(cudaHostAlloc(&data, bytes, flags), Allocating(kind, bytes)));
  return Mapped(Buffer({.host = static_cast<std::byte*>(data), .size = bytes, .kind = kind},
                       [data] { cudaFreeHost(data); }));
}

absl::StatusOr<Buffer> AllocateRegistered(uint64_t bytes) {
  ASSIGN_OR_RETURN(Buffer pages, MapPages(bytes, Pages::kHuge));
  ASSIGN_OR_RETURN(Buffer registered, CudaRegister(*pages, Access::kReadWrite));
  const Span span = *registered;
  auto both = std::make_shared<std::pair<Buffer, Buffer>>(std::move(pages), std::move(registered));
  return Buffer(span, [both] { both->second.Reset(); });
}

absl::StatusOr<Buffer> AllocateManaged(uint64_t bytes) {
  size_t free = 0;
  size_t total = 0;
  RETURN_IF_ERROR(CudaStatus(cudaMemGetInfo(&free, &total), "read the free memory"));
  if (bytes > free) {  // Oversubscription can hang the GPU.
    return Error(absl::StatusCode::kResourceExhausted, "cannot {}: the GPU has {} free",
                 Allocating(MemoryKind::kManaged, bytes), FormatBytes(free));
  }
  void* data = nullptr;
  RETURN_IF_ERROR(
      CudaStatus(cudaMallocManaged(&data, bytes), Allocating(MemoryKind::kManaged, bytes)));
  auto* address = static_cast<std::byte*>(data);
  return Buffer({address, address, bytes, MemoryKind::kManaged}, [data] { cudaFree(data); });
}

}  // namespace

absl::StatusOr<Buffer> CudaAllocate(MemoryKind kind, uint64_t bytes) {
  void* data = nullptr;
  switch (kind) {
    case MemoryKind::kDevice:
      RETURN_IF_ERROR(CudaStatus(cudaMalloc(&data, bytes), Allocating(kind, bytes)));
      return Buffer({.device = static_cast<std::byte*>(data), .size = bytes, .kind = kind},
                    [data] { cudaFree(data); });
    case MemoryKind::kPageable:
      if (posix_memalign(&data, 64, bytes) != 0) {
        return Error(absl::StatusCode::kResourceExhausted, "cannot {}", Allocating(kind, bytes));
      }
      return Buffer({.host = static_cast<std::byte*>(data), .size = bytes, .kind = kind},
                    [data] { std::free(data); });
    case MemoryKind::kRegistered:
      return AllocateRegistered(bytes);
    case MemoryKind::kManaged:
      return AllocateManaged(bytes);
    default:
      return AllocatePinned(kind, bytes);
  }
}

absl::StatusOr<Buffer> CudaRegister(Span pageable, Access access) {
  const unsigned flags = cudaHostRegisterPortable | cudaHostRegisterMapped |
                         (access == Access::kReadOnly ? cudaHostRegisterReadOnly : 0);
  const cudaError_t error = cudaHostRegister(pageable.host, pageable.size, flags);
  const absl::Status status =
      CudaStatus(error, fmt::format("register {} of memory", FormatBytes(pageable.size)));
  if (error == cudaErrorNotSupported || error == cudaErrorInvalidValue ||
      error == cudaErrorOperatingSystem) {
    return absl::UnimplementedError(status.message());
  }
  RETURN_IF_ERROR(status);
  return Mapped(
      Buffer({.host = pageable.host, .size = pageable.size, .kind = MemoryKind::kRegistered},
             [data = pageable.host] { cudaHostUnregister(data); }));
}

}  // namespace gpuferry
