// Threads, for a process that may be short of them, as under `ulimit -u` or `ulimit -v`.
#pragma once

#include <cstddef>
#include <functional>

namespace gpuferry {

// Calls `visit` with each number below `count`, on up to `most_threads` threads. The caller's is
// one of them.
void ForEachInParallel(size_t count, size_t most_threads, const std::function<void(size_t)>& visit);

// How many more threads could run now, up to `wanted`. It finds out by starting them, since the
// limits are many, and are shared with other processes.
size_t SpareThreads(size_t wanted);

}  // namespace gpuferry
