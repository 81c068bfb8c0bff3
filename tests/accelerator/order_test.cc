// A copy follows the work that the driver's would, and blocks only where that does.
#include <thread>

#include "tests/accelerator/rig.h"

namespace gpuferry::accelerator {
namespace {

using Order = Rig;

TEST_F(Order, ACopyFollowsAllThatItsStreamDoes) {
  CUstream blocking = NewStream(0);
  const std::vector<std::pair<CUstream, CUstream>> earlier_and_later = {
      {stream, stream},
      {CU_STREAM_PER_THREAD, CU_STREAM_PER_THREAD},
      {nullptr, blocking},
      {blocking, nullptr},
      {nullptr, CU_STREAM_PER_THREAD},
      {CU_STREAM_PER_THREAD, nullptr}};
  EXPECT_CUDA(Send(stream));
  for (const auto& [earlier, later] : earlier_and_later) {
    CUstream on = later;
    Delay(earlier, [&] { ++host.back(); });
    EXPECT_CUDA(cuMemsetD8Async(Address(device), 5, kBytes, earlier));
    EXPECT_TRUE(Counts(1, Outcome::kSent, [&] { EXPECT_CUDA(Send(on)); }));
    const std::string sent = Read(device);
    EXPECT_TRUE(sent == host);

    std::string back(kBytes, '\0');
    Delay(earlier, [&] { back.back() = 1; });
    EXPECT_CUDA(cuMemsetD8Async(Address(device), 6, kBytes, earlier));
    EXPECT_TRUE(Counts(1, Outcome::kReceived, [&] {
      EXPECT_CUDA(cuMemcpyDtoHAsync(back.data(), Address(device), kBytes, on));
    }));
    EXPECT_TRUE(back == std::string(kBytes, 6));
  }
}

TEST_F(Order, RowsFollowTheirStream) {
  const Copy2d rows = Rows2d(false, host.data(), 5000, device, 5120, 5000, 1000);
  std::string expected = host;
  expected.replace(0, 5'000'000, 5'000'000, 6);
  Delay(stream);
  EXPECT_CUDA(cuMemsetD8Async(Address(device), 6, kBytes, stream));
  EXPECT_TRUE(Counts(1, Outcome::kReceived,
                     [&] { EXPECT_CUDA(Call(Symbol("cuMemcpy2DAsync_v2"), &rows, stream)); }));
  EXPECT_TRUE(host == expected);
}

TEST_F(Order, ACopyWaitsForNoOtherStream) {
  const Hold legacy(nullptr);
  EXPECT_TRUE(Counts(1, Outcome::kSent, [&] { EXPECT_CUDA(Send(stream)); }));
}

TEST_F(Order, ThePerThreadFunctionsDoNotUseTheLegacyStream) {
  const Hold blocking(NewStream(0));
  EXPECT_TRUE(Counts(2, Outcome::kSent, [&] {
    EXPECT_CUDA(Call(Symbol("cuMemcpy_ptds"), device, host.data(), kBytes));
    EXPECT_CUDA(Call(Symbol("cuMemcpyAsync_ptsz"), device, host.data(), kBytes, CUstream()));
  }));
}

TEST_F(Order, AThreadThatWaitsForItsStreamHoldsUpNoOther) {
  NEEDS_FAKE();
  char* other = DeviceMemory();
  Hold hold(nullptr);
  const uint64_t calls = FAKE(FakeCalls)();
  const std::jthread waiting([&] {
    EXPECT_CUDA(cuCtxSetCurrent(context));
    EXPECT_CUDA(cuMemcpyHtoD(Address(other), host.data(), kBytes));
  });
  while (FAKE(FakeCalls)() == calls) std::this_thread::yield();
  for (int copy = 0; copy < 5; ++copy)
    EXPECT_TRUE(Counts(1, Outcome::kSent, [&] { EXPECT_CUDA(Send(stream)); }));
  hold.Release();
}

TEST_F(Order, ASendDoesNotBlockOnADriverThatWouldNot) {
  NEEDS_FAKE();
  EXPECT_CUDA(Send(stream));
  FAKE(FakeBeAnotherDriver)(true);
  const std::string sent = host = Pattern(kBytes, 2);
  Hold hold(stream);
  EXPECT_TRUE(Counts(1, Outcome::kBusyStream, [&] { EXPECT_CUDA(Send(stream)); }));
  host = Pattern(kBytes, 3);
  hold.Release();
  EXPECT_TRUE(Read(device) == sent);
}

TEST_F(Order, ACopyIsNotSplitInsideRegisteredMemory) {
  NEEDS_FAKE();
  EXPECT_CUDA(Send(stream));
  FAKE(FakeBeAnotherDriver)(true);
  host = Pattern(kBytes, 2);
  EXPECT_CUDA(cuMemHostRegister(&host[4 * kMiB], kMiB, 0));
  Hold hold(stream);
  EXPECT_CUDA(Send(stream));
  hold.Release();
  EXPECT_TRUE(Read(device) == host);
  EXPECT_CUDA(cuMemHostUnregister(&host[4 * kMiB]));
}

TEST_F(Order, ABatchOnABusyStreamDoesNotBlock) {
  void* batch = Symbol("cuMemcpyBatchAsync_v2");
  if (batch == nullptr) GTEST_SKIP() << "it needs CUDA 13's driver";
  for (const AccessOrder order : {kDuringCall, kAnyOrder}) {
    char* from = host.data();
    size_t size = kBytes;
    Write(device, Pattern(kBytes, 2));
    Hold hold(stream);
    EXPECT_TRUE(Counts(1, Outcome::kBusyStream, [&] {
      EXPECT_CUDA(CallBatch(batch, &device, &from, &size, 1, order, stream));
    }));
    hold.Release();
    EXPECT_TRUE(Read(device) == host);
  }
}

TEST_F(Order, PinningThatWaitsForTheDeviceHoldsUpNoCopy) {
  NEEDS_FAKE();
  FAKE(FakeBeAnotherDriver)(true);
  Hold hold(nullptr);
  EXPECT_TRUE(Counts(1, Outcome::kNoBuffers, [&] { EXPECT_CUDA(Send(stream)); }));
  hold.Release();
  EXPECT_TRUE(Read(device) == host);
  while (!Counts(1, Outcome::kSent, [&] { EXPECT_CUDA(Send(stream)); }))
    EXPECT_CUDA(cuCtxSynchronize());
}

TEST_F(Order, ACapturedCopyHappensWhenItsGraphRuns) {
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  EXPECT_CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  EXPECT_TRUE(Counts(1, Outcome::kCapture, [&] { EXPECT_CUDA(Send(stream)); }));
  ASSERT_EQ(cuStreamEndCapture(stream, &graph), CUDA_SUCCESS);
  EXPECT_TRUE(Read(device) == std::string(kBytes, '\0'));
  EXPECT_CUDA(cuGraphInstantiateWithFlags(&executable, graph, 0));
  EXPECT_CUDA(cuGraphLaunch(executable, stream));
  EXPECT_TRUE(Read(device) == host);
}

TEST_F(Order, AnotherThreadsCaptureIsNotSpoiled) {
  CUstream other = NewStream(CU_STREAM_NON_BLOCKING);
  EXPECT_CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  std::thread([&] {
    EXPECT_CUDA(cuCtxSetCurrent(context));
    EXPECT_TRUE(Counts(1, Outcome::kSent, [&] { EXPECT_CUDA(Send(other)); }));
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    EXPECT_CUDA(cuThreadExchangeStreamCaptureMode(&mode));
    EXPECT_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
  }).join();
  CUgraph graph = nullptr;
  EXPECT_CUDA(cuStreamEndCapture(stream, &graph));
  EXPECT_TRUE(Read(device) == host);
}

}  // namespace
}  // namespace gpuferry::accelerator
