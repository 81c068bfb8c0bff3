// Which copies are staged, and that each gives the driver's bytes and error code.
#include <thread>

#include "tests/accelerator/rig.h"

namespace gpuferry::accelerator {
namespace {

using Copies = Rig;

TEST_F(Copies, EachLinearFunctionIsStaged) {
  unsigned seed = 1;
  for (const auto& [send, receive, async] : std::vector<std::tuple<std::string, std::string, bool>>{
           {"cuMemcpy", "cuMemcpy", false},
           {"cuMemcpyHtoD_v2", "cuMemcpyDtoH_v2", false},
           {"cuMemcpyAsync", "cuMemcpyAsync", true},
           {"cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2", true}}) {
    for (const char* suffix : {"", async ? "_ptsz" : "_ptds"}) {
      SCOPED_TRACE(send + suffix);
      const auto copy = [&, is_async = async](const std::string& name, char* to, char* from) {
        void* function = Symbol(name + suffix);
        EXPECT_CUDA(is_async ? Call(function, to, from, kBytes - 2, CUstream())
                             : Call(function, to, from, kBytes - 2));
      };
      host = Pattern(kBytes, ++seed);
      std::string back(kBytes, '\0');
      EXPECT_TRUE(Counts(1, Outcome::kSent, std::bind_front(copy, send, device + 1, &host[1])));
      host.front() = host.back() = 0;
      EXPECT_TRUE(Read(device) == host);
      EXPECT_TRUE(
          Counts(1, Outcome::kReceived, std::bind_front(copy, receive, &back[1], device + 1)));
      EXPECT_TRUE(back == host);
    }
  }
}

TEST_F(Copies, RowsArriveAndTheirGapsAreUntouched) {
  struct Shape {
    size_t width, height, host_gap, device_gap;
  };
  // Rows that are narrower and wider than a chunk.
  for (const Shape shape : {Shape{5000, 900, 0, 120}, Shape{5000, 900, 13, 0},
                            Shape{1500, 2900, 7, 36}, Shape{2 * kMiB + 5, 3, 11, 507}}) {
    for (const char* name :
         {"cuMemcpy2D_v2", "cuMemcpy2DUnaligned_v2_ptds", "cuMemcpy2DAsync_v2"}) {
      SCOPED_TRACE(testing::Message() << name << " " << shape.width << " " << shape.host_gap);
      const size_t host_pitch = shape.width + shape.host_gap;
      const size_t device_pitch = shape.width + shape.device_gap;
      const auto copy = [&](bool sending, char* on_host) {
        Copy2d rows =
            Rows2d(sending, on_host, host_pitch, device, device_pitch, shape.width, shape.height);
        (sending ? rows.to : rows.from).x = shape.device_gap;
        (sending ? rows.from : rows.to).y = 1;
        EXPECT_CUDA(std::string_view(name).ends_with("Async_v2") ? Call(Symbol(name), &rows, stream)
                                                                 : Call(Symbol(name), &rows));
      };
      std::string sent = Pattern(kBytes, 2);
      std::string back = Pattern(kBytes, 3);
      std::string received = back;
      Write(device, sent);
      for (size_t row = 0; row < shape.height; ++row) {
        const size_t at = (row + 1) * host_pitch;
        sent.replace(row * device_pitch + shape.device_gap, shape.width, host, at, shape.width);
        received.replace(at, shape.width, host, at, shape.width);
      }
      EXPECT_TRUE(Counts(1, Outcome::kSent, [&] { copy(true, host.data()); }));
      EXPECT_TRUE(Read(device) == sent);
      EXPECT_TRUE(Counts(1, Outcome::kReceived, [&] { copy(false, back.data()); }));
      EXPECT_TRUE(back == received);
    }
  }
}

TEST_F(Copies, ABatchHasItsLargeCopiesStagedInBothSignatures) {
  if (Symbol("cuMemcpyBatchAsync_v2") == nullptr) GTEST_SKIP() << "it needs CUDA 13's driver";
  size_t failed = 0;
  for (const auto& [name, place] :
       {std::pair{"cuMemcpyBatchAsync", &failed},
        std::pair<const char*, size_t*>{"cuMemcpyBatchAsync_v2_ptsz", nullptr}}) {
    for (const AccessOrder order : {kInStreamOrder, kDuringCall, kAnyOrder}) {
      std::string back(kBytes, '\0');
      std::array sizes = {4 * kMiB, size_t{100}, kBytes - 4 * kMiB - 100};
      const auto copy = [&, function = Symbol(name), index = place](char* to, char* from) {
        std::array tos = {to, to + sizes[0], to + sizes[0] + sizes[1]};
        std::array froms = {from, from + sizes[0], from + sizes[0] + sizes[1]};
        EXPECT_CUDA(
            CallBatch(function, tos.data(), froms.data(), sizes.data(), 3, order, stream, index));
        EXPECT_CUDA(cuStreamSynchronize(stream));
      };
      host = Pattern(kBytes, order + (place != nullptr ? 10 : 0));
      EXPECT_TRUE(Counts(2, Outcome::kSent, [&] { copy(device, host.data()); }));
      EXPECT_TRUE(Counts(2, order == kDuringCall ? Outcome::kReceived : Outcome::kAsynchronous,
                         [&] { copy(back.data(), device); }));
      EXPECT_TRUE(back == host);
    }
  }
}

TEST_F(Copies, ARefusedBatchMakesOnlyTheCopiesBeforeTheBadOne) {
  void* batch = Symbol("cuMemcpyBatchAsync");
  if (batch == nullptr) GTEST_SKIP() << "it needs CUDA 12.8's driver";
  std::array to = {device, DeviceMemory(kMiB)};
  std::array from = {host.data(), host.data()};
  std::array sizes = {kBytes, kMiB + 1};
  size_t failed = 7;
  const auto copy = [&](size_t count, AccessOrder order, CUstream on) {
    return CallBatch(batch, to.data(), from.data(), sizes.data(), count, order, on, &failed);
  };
  EXPECT_EQ(copy(1, kInStreamOrder, nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(copy(1, kInvalidOrder, stream), CUDA_ERROR_INVALID_VALUE);
  EXPECT_TRUE(Read(device) == std::string(kBytes, '\0'));
  EXPECT_EQ(copy(2, kInStreamOrder, stream), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(failed, 1U);
  EXPECT_CUDA(cuStreamSynchronize(stream));
  EXPECT_TRUE(Read(device) == host);
}

TEST_F(Copies, OtherKindsOfMemoryAreLeftAlone) {
  void* pinned = nullptr;
  CUdeviceptr managed = 0;
  EXPECT_CUDA(cuMemHostAlloc(&pinned, kBytes, 0));
  EXPECT_CUDA(cuMemAllocManaged(&managed, kBytes, CU_MEM_ATTACH_GLOBAL));
  const auto copy = [](const void* to, const void* from, size_t bytes = kBytes) {
    return [=] { EXPECT_CUDA(cuMemcpy(Address(to), Address(from), bytes)); };
  };
  EXPECT_TRUE(Counts(1, Outcome::kSmall, copy(device, host.data(), 4 * kMiB - 1)));
  EXPECT_TRUE(Counts(1, Outcome::kManaged, copy(Pointer(managed), host.data())));
  EXPECT_TRUE(Counts(1, Outcome::kNotHostAndGpu, copy(DeviceMemory(), device)));
  const uint64_t before = ProgramTally().Of(Outcome::kPinned).calls;
  copy(device, pinned)();
  EXPECT_EQ(ProgramTally().Of(Outcome::kPinned).calls - before, Accelerated() ? 1U : 0U);
  const Copy2d narrow = Rows2d(true, host.data(), 200, device, 100, 100, 45000);
  EXPECT_TRUE(Counts(1, Outcome::kNarrowRows,
                     [&] { EXPECT_CUDA(Call(Symbol("cuMemcpy2D_v2"), &narrow)); }));
}

TEST_F(Copies, PartlyRegisteredMemoryGivesTheDriversResult) {
  for (const size_t at : {size_t{0}, 4 * kMiB, kBytes - kMiB}) {
    host = Pattern(kBytes, static_cast<unsigned>(at));
    EXPECT_CUDA(cuMemHostRegister(&host[at], kMiB, 0));
    EXPECT_EQ(Send(stream), at == 0 ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
    EXPECT_TRUE(Read(device) == (at == 0 ? std::string(kBytes, '\0') : host));
    EXPECT_CUDA(cuMemHostUnregister(&host[at]));
  }
}

TEST_F(Copies, AReservationIsStagedAcrossItsMappingsButNotItsHoles) {
  CUdeviceptr start = 0;
  EXPECT_CUDA(cuMemAddressReserve(&start, 16 * kMiB, 0, 0, 0));
  const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
  const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  for (const size_t at : {0, 2, 4, 8}) {
    CUmemGenericAllocationHandle handle = 0;
    EXPECT_CUDA(cuMemCreate(&handle, 2 * kMiB, &properties, 0));
    EXPECT_CUDA(cuMemMap(start + at * kMiB, 2 * kMiB, 0, handle, 0));
    EXPECT_CUDA(cuMemSetAccess(start + at * kMiB, 2 * kMiB, &access, 1));
  }
  EXPECT_TRUE(
      Counts(1, Outcome::kSent, [&] { EXPECT_CUDA(cuMemcpyHtoD(start, host.data(), 6 * kMiB)); }));
  EXPECT_EQ(cuMemcpyHtoD(start, Pattern(kBytes, 2).data(), kBytes), CUDA_ERROR_INVALID_VALUE);
  EXPECT_TRUE(Read(Pointer(start), 6 * kMiB) == host.substr(0, 6 * kMiB));
}

TEST_F(Copies, AnInvalidCopyGivesTheDriversErrorAndWritesNothing) {
  const std::string before = host;
  EXPECT_EQ(cuMemcpyHtoD(Address(device + 1), host.data(), kBytes), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyDtoH(host.data(), Address(device + 1), kBytes), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyHtoD(Address(device), nullptr, kBytes), CUDA_ERROR_INVALID_VALUE);
  for (const Copy2d& rows : {Rows2d(true, host.data(), 4999, device, 5000, 5000, 900),
                             Rows2d(true, host.data(), 5000, device, 4999, 5000, 900),
                             Rows2d(true, host.data(), 5000, device, 11000, 5000, 900)})
    EXPECT_EQ(Call(Symbol("cuMemcpy2DAsync_v2"), &rows, stream), CUDA_ERROR_INVALID_VALUE);
  std::thread([&] { EXPECT_EQ(Send(nullptr), CUDA_ERROR_INVALID_CONTEXT); }).join();
  EXPECT_TRUE(host == before);
  EXPECT_TRUE(Read(device) == std::string(kBytes, '\0'));
}

TEST_F(Copies, AnotherContextIsLeftAloneUntilTheFirstHasEnded) {
  EXPECT_TRUE(Counts(1, Outcome::kSent, [&] { EXPECT_CUDA(Send(nullptr)); }));
  CUcontext other = nullptr;
  EXPECT_CUDA(Call(Symbol("cuCtxCreate_v2"), &other, 0U, 0));
  device = DeviceMemory();
  EXPECT_TRUE(Counts(1, Outcome::kOtherContext, [&] { EXPECT_CUDA(Send(nullptr)); }));
  EXPECT_CUDA(cuDevicePrimaryCtxReset(0));
  host = Pattern(kBytes, 2);
  EXPECT_TRUE(Counts(1, Outcome::kSent, [&] { EXPECT_CUDA(Send(nullptr)); }));
  EXPECT_TRUE(Read(device) == host);
  EXPECT_CUDA(cuCtxDestroy(other));
}

TEST_F(Copies, EachGpuHasBuffersOfItsOwnWithinTheBound) {
  NEEDS_FAKE();
  NEEDS_ACCELERATOR();
  for (int copy = 0; copy < 3; ++copy) EXPECT_CUDA(Send(NewStream(0)));
  const size_t pinned = FAKE(FakePinnedBytes)();
  EXPECT_EQ(pinned, 4 * kMiB * ProgramTally().threads);
  EXPECT_LE(pinned, 64 * kMiB);
  CUcontext second = nullptr;
  EXPECT_CUDA(cuDevicePrimaryCtxRetain(&second, 1));
  EXPECT_CUDA(cuCtxSetCurrent(second));
  EXPECT_TRUE(Counts(1, Outcome::kOtherContext, [&] { EXPECT_CUDA(Send(nullptr)); }));
  device = DeviceMemory();
  EXPECT_TRUE(Counts(1, Outcome::kSent, [&] { EXPECT_CUDA(Send(nullptr)); }));
  EXPECT_EQ(Send(stream), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_TRUE(Read(device) == host);
  EXPECT_EQ(FAKE(FakePinnedBytes)(), 2 * pinned);
  EXPECT_CUDA(cuDevicePrimaryCtxReset(1));
}

TEST_F(Copies, ThreadsCopyAtOnceOnTheirOwnStreams) {
  std::vector<std::jthread> threads(5);
  for (unsigned seed = 0; seed < threads.size(); ++seed) {
    threads[seed] = std::jthread([this, seed, own = DeviceMemory()] {
      EXPECT_CUDA(cuCtxSetCurrent(context));
      for (unsigned round = 0; round < 3; ++round) {
        std::string sent = Pattern(kBytes, 10 * seed + round);
        std::string back(kBytes, '\0');
        EXPECT_CUDA(Call(Symbol("cuMemcpy_ptds"), own, sent.data(), kBytes));
        EXPECT_CUDA(Call(Symbol("cuMemcpy_ptds"), back.data(), own, kBytes));
        EXPECT_TRUE(back == sent);
      }
    });
  }
}

}  // namespace
}  // namespace gpuferry::accelerator
