// Every kind of memory, on the calling thread's current device.
#pragma once

#include "server/gpu/memory.h"

namespace gpuferry {

absl::StatusOr<Buffer> CudaAllocate(MemoryKind kind, uint64_t bytes);
absl::StatusOr<Buffer> CudaRegister(Span pageable, Access access);

}  // namespace gpuferry
