// The memcpy and memmove that the program calls in place of libc's.
#pragma once

#include <cstddef>

namespace gpuferry::accelerator {

// Before this call, everything goes straight to libc. After it, anything under `smallest` does.
void StartSpreading(size_t smallest);

// Copies with the helpers if one end is pinned, and says whether it has. As memcpy must, it works
// in a signal handler and in a forked child, calls no CUDA, and keeps errno.
bool SpreadMemcpy(char* to, const char* from, size_t bytes);

}  // namespace gpuferry::accelerator
