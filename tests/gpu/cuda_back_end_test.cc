// The real CUDA back end and the staged copier, on a fake runtime with three devices.

#include <cstring>
#include <numeric>

#include "kernels/launch.h"
#include "kernels/staged/staged_copier.h"
#include "lib/model/cases.h"
#include "lib/model/errors.h"
#include "server/gpu/cuda/real_machine.h"
#include "server/gpu/kernel.h"
#include "tests/support/fake_cuda.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): older toolkits lack its name.
const auto kContained = static_cast<cudaError_t>(226);

class FakeRuntime : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* name : {"CUDA_VISIBLE_DEVICES", "CUDA_LAUNCH_BLOCKING"}) unsetenv(name);
    fake_cuda::Reset(MakeCudaDriver()->build().architectures.back());
  }
  void TearDown() override { EXPECT_EQ(fake_cuda::LiveObjects(), 0); }
};

TEST_F(FakeRuntime, RefusesWhatCudaRefuses) {
  cudaStream_t stream = nullptr;
  cudaEvent_t event = nullptr;
  void* memory = nullptr;
  cudaStreamCreate(&stream);
  cudaMalloc(&memory, 8);
  cudaSetDevice(1);
  cudaEventCreateWithFlags(&event, 0);
  LaunchFill(memory, 8, {}, stream);
  LaunchFill(memory, 8, {}, nullptr);
  cudaEventRecord(event, stream);
  cudaDeviceEnablePeerAccess(2, 0);
  EXPECT_THAT(fake_cuda::Violations(),
              ElementsAre(HasSubstr("another device's stream"), HasSubstr("cannot reach"),
                          HasSubstr("event"), HasSubstr("impossible")));
  cudaDeviceEnablePeerAccess(0, 0);
  LaunchFill(memory, 8, {}, nullptr);
  EXPECT_EQ(fake_cuda::Violations().size(), 4U);
  cudaEventDestroy(event);
  cudaStreamDestroy(stream);
  cudaFree(memory);
}

// As tests/real_gpu/test_staged_order.py finds on a GPU.
TEST_F(FakeRuntime, OrdersNoMoreThanTheDriverDoes) {
  cudaStream_t blocking = nullptr;
  cudaEvent_t event = nullptr;
  void* device = nullptr;
  cudaStreamCreate(&blocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaMalloc(&device, 1);
  char host = 0;
  fake_cuda::Launch(cudaStreamLegacy, {}, [&] { host = 1; });
  cudaEventRecord(event, blocking);
  cudaStreamSynchronize(blocking);
  EXPECT_EQ(host, 0);
  cudaMemcpyAsync(device, &host, 1, cudaMemcpyHostToDevice, blocking);
  cudaEventSynchronize(event);
  EXPECT_EQ(host, 1);
  cudaStreamSynchronize(blocking);
  EXPECT_EQ(*static_cast<char*>(device), 0);
  cudaEventDestroy(event);
  cudaStreamDestroy(blocking);
  cudaFree(device);
}

TEST_F(FakeRuntime, AStagedCopyFollowsAStreamOfAnotherGpu) {
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  char host = 0;
  fake_cuda::Launch(cudaStreamLegacy, {}, [&] { host = 1; });
  void* device = nullptr;
  cudaSetDevice(1);
  cudaMalloc(&device, 1);
  EXPECT_EQ(StagedCopier().ToDevice(device, &host, 1, stream), cudaSuccess);
  EXPECT_EQ(*static_cast<char*>(device), 1);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  cudaStreamDestroy(stream);
  cudaFree(device);
}

TEST_F(FakeRuntime, AnErrorInOpeningAGpuIsReadByItsComputeMode) {
  const auto reason = [](cudaError_t error, cudaComputeMode mode = cudaComputeModeDefault) {
    fake_cuda::FailContext(error, mode);
    return ReasonOf(MakeCudaDriver()->CreateContext(0));
  };
  EXPECT_EQ(reason(kContained), v1::ERROR_REASON_GPU_ERROR);
  EXPECT_EQ(reason(cudaErrorUnknown), v1::ERROR_REASON_GPU_UNAVAILABLE);
  EXPECT_EQ(reason(cudaErrorUnknown, cudaComputeModeExclusiveProcess),
            v1::ERROR_REASON_GPU_UNAVAILABLE);
  EXPECT_EQ(reason(cudaErrorDevicesUnavailable), v1::ERROR_REASON_GPU_UNAVAILABLE);
  EXPECT_EQ(reason(cudaErrorDevicesUnavailable, cudaComputeModeExclusiveProcess),
            v1::ERROR_REASON_GPU_BUSY);
  EXPECT_EQ(reason(cudaErrorDevicesUnavailable, cudaComputeModeProhibited),
            v1::ERROR_REASON_UNSUPPORTED);
}

TEST_F(FakeRuntime, AnErrorInStartingCudaIsNoGpus) {
  for (const cudaError_t error : {kContained, cudaErrorUnknown, cudaErrorDevicesUnavailable}) {
    fake_cuda::FailCount(error);
    EXPECT_EQ(ReasonOf(MakeCudaDriver()->List().status()), v1::ERROR_REASON_CUDA_UNUSABLE);
  }
}

class BackEnd : public FakeRuntime {
 protected:
  void TearDown() override {
    machine_.reset();
    EXPECT_THAT(fake_cuda::Violations(), IsEmpty());
    FakeRuntime::TearDown();
  }

  v1::Run Try(const std::string& experiment) {
    if (machine_ == nullptr) {
      machine_ = MakeRealMachine(
          MakeCudaDriver(),
          {.nvml_library = "/nowhere", .lock_folder = root_.path(), .root = root_.path()});
    }
    return RunOn(*machine_,
                 "{'sampling': {'min_samples': 1, 'case_seconds': 0}, " + experiment + "}");
  }

  // Every case that is not skipped must verify, on each of `gpus`.
  v1::Run Run(const std::string& experiment, size_t gpus = fake_cuda::kDevices) {
    v1::Run run = Try(experiment);
    EXPECT_EQ(run.state(), v1::RUN_STATE_SUCCEEDED) << run.error().message();
    std::set<uint32_t> verified;
    for (const v1::Measurement& m : run.measurements()) {
      if (m.verified()) verified.insert(m.gpu());
    }
    EXPECT_EQ(verified.size(), gpus);
    return run;
  }

 private:
  ScratchFolder root_;
  std::unique_ptr<Machine> machine_;
};

TEST_F(BackEnd, ChecksEveryGpu) {
  const v1::Run run = Run("'check': {}");
  EXPECT_EQ(std::ranges::count(run.findings(), "verdict", &v1::Finding::code), fake_cuda::kDevices);
}

TEST_F(BackEnd, CopiesInEveryWayOnEveryGpu) {
  Run("'gpus': 'all', 'transfer': {'sizes': '3MB', 'directions': ['h2d', 'd2h', 'd2d', 'duplex'], "
      "'engines': ['copy', 'kernel', 'staged'], 'calls': ['async', 'blocking'], 'memories': "
      "['pageable', "
      "'pinned', 'write-combined', 'registered', 'managed', 'managed-prefetch']}");
}

TEST_F(BackEnd, CopiesInPartsIntoFreshPagesAndInBatchesOnEveryGpu) {
  Run("'gpus': 'all', 'transfer': {'sizes': ['100', '3MB'], 'engines': ['copy', 'staged'], "
      "'memories': ['pinned', 'fresh', 'fresh-huge'], 'stream_counts': [1, 5]}");
  Run("'gpus': 'all', 'batch': {'sizes': [3, 4096], 'copies': 9, 'directions': ['h2d', 'd2h'], "
      "'memories': ['pinned', 'pageable']}");
}

TEST_F(BackEnd, RunsEveryStrategyOnEveryGpu) {
  const v1::Run run =
      Run("'gpus': 'all', 'overlap': {'workload': 'add', 'sizes': '1MiB', 'jobs': 4}");
  EXPECT_GT(std::ranges::count(run.measurements(), v1::STRATEGY_GRAPH, &v1::Measurement::strategy),
            0);
  Run("'gpus': 'all', 'offload': {'workloads': 'heat', 'elements': 4096}");
}

TEST_F(BackEnd, AdvisesOnAJobWithNoInputOrNoOutput) {
  Run("'advise': {'input_bytes': '5MB', 'output_bytes': 0, 'kernel_seconds': 0}", 1);
  Run("'advise': {'input_bytes': 0, 'output_bytes': '5MB', 'kernel_seconds': 0}", 1);
}

TEST_F(BackEnd, CopiesBetweenPeersAndLeavesPeerAccessOff) {
  const v1::Run run = Run("'topology': {'size': '1MiB'}");
  std::vector<std::pair<uint32_t, uint32_t>> direct;
  for (const v1::Measurement& m : run.measurements()) {
    if (m.peer_access() && IsMeasured(m)) direct.emplace_back(m.gpu(), m.peer_gpu());
  }
  // CUDA's devices 0 and 1 are the last two on the bus.
  EXPECT_THAT(direct, ElementsAre(std::pair(1, 2), std::pair(2, 1)));
  EXPECT_EQ(fake_cuda::PeerLinks(), 0);
}

TEST_F(BackEnd, BlockingLaunchesStarveNoCopyAndGetTheirWarning) {
  setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
  for (const char* experiment :
       {"'gpus': '0', 'check': {}", "'transfer': {'sizes': '1MiB', 'directions': 'duplex'}",
        "'overlap': {'workload': 'add', 'sizes': '1MiB'}"}) {
    EXPECT_TRUE(Has(Run(experiment, 1), "launch_blocking")) << experiment;
  }
}

TEST_F(BackEnd, AGpuThatCannotBeOpenedCostsTheOthersNothing) {
  fake_cuda::FailCreation(1);
  const v1::Run run = Try("'check': {}");
  EXPECT_EQ(FindingOf(run, "gpu_unavailable", 0).skip_reason(), v1::ERROR_REASON_OUT_OF_RESOURCES);
  EXPECT_TRUE(FindingOf(run, "verdict", 1).has_verdict() &&
              FindingOf(run, "verdict", 2).has_verdict());
  EXPECT_NE(run.error().fault(), v1::FAULT_GPU);
}

class Staged : public BackEnd {
 protected:
  // Odd sizes and addresses, and many more chunks than buffers.
  static cudaError_t RoundTrip(StagedCopier& copier, void* device) {
    std::vector<uint32_t> sent(kBytes / 4 + 1);
    std::iota(sent.begin(), sent.end(), 1);
    const char* from = reinterpret_cast<const char*>(sent.data()) + 1;
    std::string back(kBytes, '\0');
    if (const cudaError_t error = copier.ToDevice(device, from, kBytes)) return error;
    if (const cudaError_t error = copier.ToHost(back.data(), device, kBytes)) return error;
    EXPECT_TRUE(back == std::string(from, kBytes));
    return cudaSuccess;
  }

  static constexpr size_t kBytes = 5'000'003;
  const StagedCopier::Options options = {.threads = 2, .chunk_bytes = size_t{128} << 10};
};

TEST_F(Staged, CopiesOnEachDevice) {
  for (int ordinal = 0; ordinal < fake_cuda::kDevices; ++ordinal) {
    void* device = nullptr;
    cudaSetDevice(ordinal);
    cudaMalloc(&device, kBytes);
    StagedCopier copier(options);
    EXPECT_EQ(RoundTrip(copier, device), cudaSuccess);
    cudaFree(device);
  }
}

TEST_F(Staged, FollowsAllThatAKernelOnItsStreamWouldAndNoMore) {
  cudaStream_t blocking = nullptr;
  cudaStream_t independent = nullptr;
  cudaStreamCreate(&blocking);
  cudaStreamCreateWithFlags(&independent, cudaStreamNonBlocking);
  const std::array streams = {cudaStreamLegacy, cudaStreamPerThread, blocking, independent};
  void* device = nullptr;
  cudaMalloc(&device, kBytes);
  std::string host(kBytes, '\0');
  StagedCopier copier(options);
  for (const size_t bytes : {options.smallest_bytes - 1, options.smallest_bytes, kBytes}) {
    for (cudaStream_t earlier : streams) {
      for (cudaStream_t after : streams) {
        const bool ordered = earlier == after || (earlier != independent && after != independent &&
                                                  (earlier == streams[0] || after == streams[0]));
        for (const bool send : {true, false}) {
          void* from = send ? host.data() : device;
          std::memset(from, 'a', bytes);
          fake_cuda::Launch(earlier, {}, [=] { std::memset(from, 'b', bytes); });
          EXPECT_EQ(send ? copier.ToDevice(device, from, bytes, after)
                         : copier.ToHost(host.data(), from, bytes, after),
                    cudaSuccess);
          const char* to = send ? static_cast<char*>(device) : host.data();
          EXPECT_EQ(std::count(to, to + bytes, ordered ? 'b' : 'a'), bytes)
              << bytes << " bytes, " << earlier << " then " << after << ", send " << send;
          cudaDeviceSynchronize();
        }
      }
    }
  }
  cudaStreamDestroy(blocking);
  cudaStreamDestroy(independent);
  cudaFree(device);
}

TEST_F(Staged, LargeSendsArriveWholeWithEitherKindOfStore) {
  // The first such copy bypasses the cache, and the second goes through it.
  constexpr size_t kLarge = (size_t{64} << 20) + 77;
  void* device = nullptr;
  cudaMalloc(&device, kLarge);
  StagedCopier copier({.threads = 2});
  std::vector<std::byte> data(kLarge);
  for (const uint64_t seed : {1, 2}) {
    FillOnHost(data.data(), 0, kLarge, Pattern{seed});
    EXPECT_EQ(copier.ToDevice(device, data.data(), kLarge), cudaSuccess);
    EXPECT_EQ(FindWrongByteOnHost(static_cast<std::byte*>(device), 0, kLarge, Pattern{seed}),
              std::nullopt);
  }
  cudaFree(device);
}

TEST_F(Staged, RecoversFromAFailureAtAnyStepOfItsFirstCopy) {
  void* device = nullptr;
  cudaMalloc(&device, kBytes);
  int failures = 0;
  for (bool failed = true; failed; failures += failed ? 1 : 0) {
    StagedCopier copier(options);
    fake_cuda::FailCreation(failures + 1);
    failed = RoundTrip(copier, device) != cudaSuccess;
    fake_cuda::FailCreation(0);
    EXPECT_EQ(RoundTrip(copier, device), cudaSuccess) << failures;
  }
  EXPECT_GE(failures, 4);
  cudaFree(device);
}

}  // namespace
}  // namespace gpuferry
