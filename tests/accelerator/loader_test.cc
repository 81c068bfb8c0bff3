// The ways in which a program gets the driver's functions, and dlsym for everything else.
#include "tests/accelerator/rig.h"

namespace gpuferry::accelerator {
namespace {

using Loader = Rig;

std::string FileOf(void* function) {
  Dl_info about{};
  return dladdr(function, &about) != 0 ? about.dli_fname : "";
}

TEST_F(Loader, EachRuntimesWayOfFindingACopyGivesTheAccelerator) {
  for (const int version : {11080, 12000}) {
    const auto find = [&](void* resolver, const char* name, uint64_t flags) {
      void* function = nullptr;
      EXPECT_CUDA(version < 12000 ? Call(resolver, name, &function, version, flags)
                                  : Call(resolver, name, &function, version, flags, nullptr));
      return function;
    };
    void* first = Symbol(version < 12000 ? "cuGetProcAddress" : "cuGetProcAddress_v2");
    if (first == nullptr) GTEST_SKIP() << "it needs CUDA 12's driver";
    for (const uint64_t flags : {0, 2}) {
      void* copy = find(find(first, "cuGetProcAddress", 0), "cuMemcpyHtoD", flags);
      EXPECT_EQ(copy, Symbol(flags == 0 ? "cuMemcpyHtoD_v2" : "cuMemcpyHtoD_v2_ptds"));
      EXPECT_TRUE(
          Counts(1, Outcome::kSent, [&] { EXPECT_CUDA(Call(copy, device, host.data(), kBytes)); }));
    }
  }
}

TEST_F(Loader, AVersionThatIsNotKnownStaysTheDrivers) {
  NEEDS_FAKE();
  void* function = nullptr;
  EXPECT_CUDA(
      Call(Symbol("cuGetProcAddress"), "cuMemcpyHtoD", &function, kFutureCuda, uint64_t{0}));
  EXPECT_EQ(FileOf(function), FileOf(Symbol("cuInit")));
}

TEST_F(Loader, NextIsRelativeToTheCaller) {
  NEEDS_ACCELERATOR();
  // Relative to the accelerator, it would be the driver's.
  EXPECT_EQ(FileOf(dlsym(RTLD_NEXT, "cuMemcpy")), std::getenv("LD_PRELOAD"));
}

TEST_F(Loader, DlerrorSpeaksOfTheProgramsOwnLookup) {
  EXPECT_NE(Symbol("cuMemcpy"), nullptr);
  EXPECT_EQ(dlerror(), nullptr);
  for (const char* name : {"cuMemcpy", "no_such_function"}) {
    EXPECT_EQ(dlsym(dlopen("libc.so.6", RTLD_LAZY), name), nullptr);
    const char* error = dlerror();
    EXPECT_NE(std::string(error == nullptr ? "" : error).find(name), std::string::npos);
  }
}

TEST(DriverAbi, IsThatOfNvidiasHeader) {
  using Theirs = CUDA_MEMCPY2D;
  const std::vector<std::pair<size_t, size_t>> pairs = {
    {kNotInitialized, CUDA_ERROR_NOT_INITIALIZED},
    {kNotReady, CUDA_ERROR_NOT_READY},
    {kHost, CU_MEMORYTYPE_HOST},
    {kDevice, CU_MEMORYTYPE_DEVICE},
    {kUnified, CU_MEMORYTYPE_UNIFIED},
    {kMemoryTypeAttribute, CU_POINTER_ATTRIBUTE_MEMORY_TYPE},
    {kBufferIdAttribute, CU_POINTER_ATTRIBUTE_BUFFER_ID},
    {kManagedAttribute, CU_POINTER_ATTRIBUTE_IS_MANAGED},
    {kOrdinalAttribute, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL},
    {kRangeStartAttribute, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR},
    {kRangeSizeAttribute, CU_POINTER_ATTRIBUTE_RANGE_SIZE},
    {kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED},
    {kEventWithoutTiming, CU_EVENT_DISABLE_TIMING},
    {kRegisterIoMemory, CU_MEMHOSTREGISTER_IOMEMORY},
    {kLegacyStream, Address(CU_STREAM_LEGACY)},
    {kPerThreadStream, Address(CU_STREAM_PER_THREAD)},
    {offsetof(Copy2d, from.y), offsetof(Theirs, srcY)},
    {offsetof(Copy2d, from.type), offsetof(Theirs, srcMemoryType)},
    {offsetof(Copy2d, from.host), offsetof(Theirs, srcHost)},
    {offsetof(Copy2d, from.device), offsetof(Theirs, srcDevice)},
    {offsetof(Copy2d, to.x), offsetof(Theirs, dstXInBytes)},
    {offsetof(Copy2d, to.pitch), offsetof(Theirs, dstPitch)},
    {offsetof(Copy2d, height), offsetof(Theirs, Height)},
    {sizeof(Copy2d), sizeof(Theirs)},
#if CUDA_VERSION >= 12080
    {kInStreamOrder, CU_MEMCPY_SRC_ACCESS_ORDER_STREAM},
    {kDuringCall, CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL},
    {kAnyOrder, CU_MEMCPY_SRC_ACCESS_ORDER_ANY},
    {offsetof(BatchAttributes, source_order), offsetof(CUmemcpyAttributes, srcAccessOrder)},
    {sizeof(BatchAttributes), sizeof(CUmemcpyAttributes)},
#endif
  };
  for (const auto& [ours, theirs] : pairs) EXPECT_EQ(ours, theirs);
}

}  // namespace
}  // namespace gpuferry::accelerator
