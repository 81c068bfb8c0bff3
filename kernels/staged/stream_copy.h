#pragma once

#include <cstddef>

namespace gpuferry {

enum class CopyUse {
  // Into or out of a pinned buffer, with stores that bypass the cache. They save reading the
  // destination first.
  kSend,
  kReceive,
  // Into a pinned buffer with ordinary stores, so that the GPU can read it from the CPU's cache.
  kSendFromCache,
  // Into pages that were never touched, with ordinary stores: clearing them puts them in the cache.
  kReceiveFresh,
};

inline bool IsSend(CopyUse use) { return use == CopyUse::kSend || use == CopyUse::kSendFromCache; }

// memcpy for long ranges, using the widest vectors that this CPU has. It ends with a fence.
void StreamCopy(void* to, const void* from, size_t bytes, CopyUse use);

}  // namespace gpuferry
