// These tests run on whichever driver the loader finds, with the library that TEST_ACCELERATOR
// names. With none, they check their own expectations against the plain driver.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <future>
#include <vector>

#include "preload/accelerator/tally.h"
#include "tests/accelerator/calls.h"
#include "tests/accelerator/fake_driver.h"

namespace gpuferry::accelerator {

inline constexpr size_t kMiB = size_t{1} << 20;
// Enough for the driver to get the start of it, and no multiple of a chunk.
inline constexpr size_t kBytes = 9 * kMiB + 7;

#define EXPECT_CUDA(call) EXPECT_EQ(call, CUDA_SUCCESS)
// One of fake_driver.h's controls. Null on a real driver.
#define FAKE(control) reinterpret_cast<decltype(&(control))>(Symbol(#control))
#define NEEDS_FAKE() \
  if (FAKE(FakeFail) == nullptr) GTEST_SKIP() << "it needs the fake driver"
#define NEEDS_ACCELERATOR() \
  if (!Accelerated()) GTEST_SKIP() << "it needs the accelerator"

bool Accelerated();

// Whether `calls` of that outcome were counted meanwhile, and none was sped up in another way.
testing::AssertionResult Counts(uint64_t calls, Outcome outcome, const std::function<void()>& body);

// Different for each seed, and at each place that a chunk could be put by mistake.
std::string Pattern(size_t bytes, unsigned seed);

// Keeps a stream busy until it is released or destroyed.
class Hold {
 public:
  explicit Hold(CUstream stream);
  ~Hold() { Release(); }
  // It fails the test if it had to give up, which means that something waited for it.
  void Release();

 private:
  std::promise<void> release_;
  std::promise<bool> released_in_time_;
  std::future<bool> in_time_ = released_in_time_.get_future();
  bool held_ = true;
};

// Keeps a stream busy for long enough that a copy which did not wait would come first.
void Delay(
    CUstream stream, std::function<void()> then = [] {});

// GPU 0's primary context, without the accelerator's buffers, and a non-blocking stream.
class Rig : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  static char* DeviceMemory(size_t bytes = kBytes);
  static CUstream NewStream(unsigned flags);
  // Through small copies, which are the driver's.
  static std::string Read(const char* device, size_t bytes = kBytes);
  static void Write(char* device, const std::string& bytes);
  CUresult Send(CUstream on) { return cuMemcpyHtoDAsync(Address(device), host.data(), kBytes, on); }

  CUcontext context = nullptr;
  CUstream stream = nullptr;
  char* device = nullptr;
  std::string host = Pattern(kBytes, 1);
};

}  // namespace gpuferry::accelerator
