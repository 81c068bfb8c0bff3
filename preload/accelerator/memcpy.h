// The memcpy and memmove that the program calls in place of libc's.
#pragma once

#include <atomic>
#include <cstddef>

namespace gpuferry::accelerator {

// Anything smaller goes straight to libc. That is everything, until some memory is pinned.
extern std::atomic<size_t> smallest_spread_bytes;

// Copies with the helpers if one end is pinned, and says whether it has. As memcpy must, it works
// in a signal handler and in a forked child, calls no CUDA, and keeps errno.
bool SpreadMemcpy(char* to, const char* from, size_t bytes);

}  // namespace gpuferry::accelerator
