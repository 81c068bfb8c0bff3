// A fake libcuda.so.1 with two GPUs. Each stream has a thread, and the CPU cannot touch a GPU's
// memory. It refuses, blocks and orders as driver 580 was seen to.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

// The `nth` call from now of that function fails. 0 is for none. Returns whether the last one did.
bool FakeFail(const char* function, int nth);
// As another driver might: an asynchronous send never blocks, and pinning waits for the whole
// device.
void FakeBeAnotherDriver(bool other);
uint64_t FakeCalls();
size_t FakePinnedBytes();
}

namespace gpuferry::accelerator {

// A version of CUDA for which cuGetProcAddress gives functions that no program has heard of.
inline constexpr int kFutureCuda = 99000;

// The one kernel that the fake runs, whatever it is asked for.
inline void Mix(unsigned char* data, uint64_t bytes, uint32_t salt) {
  for (uint64_t i = 0; i < bytes; ++i) data[i] = static_cast<unsigned char>(data[i] * 5 + salt + i);
}

}  // namespace gpuferry::accelerator
