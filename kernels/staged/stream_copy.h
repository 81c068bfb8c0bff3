#pragma once

#include <cstddef>

namespace gpuferry {

// memcpy with stores that bypass the cache, using the widest vectors that this CPU has. It saves
// reading the destination first, and ends with a fence.
void StreamCopy(void* to, const void* from, size_t bytes);

}  // namespace gpuferry
