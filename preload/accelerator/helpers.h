// The process's one set of copy threads.
#pragma once

#include <sched.h>

#include "kernels/staged/copy_threads.h"

namespace gpuferry::accelerator {

// Those of the process's CPUs that are on the GPU's NUMA node, or all if none is.
cpu_set_t CpusNear(int device);

// The first call starts them. They run near each GPU that has been named.
CopyThreads& StartHelpersNear(int device);

// Null before that, and in a forked child. It takes no lock.
CopyThreads* HelpersIfStarted();

// Whether the process's share of CPUs leaves none for a helper. It may start them to find out.
bool HasOneThread(int device);

// Whether the process was forked from one that had helpers. CUDA does not work there, and any lock
// may be held for ever.
bool InForkedChild();

}  // namespace gpuferry::accelerator
