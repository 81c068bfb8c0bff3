// What a fake CUDA program can ask of the fake libcupti, beyond CUPTI's own functions.
#pragma once

#include "preload/recorder/cupti_abi.h"

namespace gpuferry::cupti {

enum FakeCallback : uint32_t { kMemcpyCall = 1, kLaunchCall, kErrorCall, kGraphCall };

// Returns whether such records are being kept.
extern "C" bool FakeEmit(const Kind* record, size_t bytes);
// Another profiler subscribes, and takes any buffer that is out.
extern "C" void FakeStartProfiler();

}  // namespace gpuferry::cupti
