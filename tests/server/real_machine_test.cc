// The real machine's logic, over a fake NVML and a CUDA driver that opens simulated GPUs.

#include "server/gpu/cuda/real_machine.h"

#include <dlfcn.h>

#include <filesystem>
#include <thread>

#include "lib/base/files.h"
#include "server/gpu/simulator/sim_machine.h"
#include "server/machine/cuda_driver.h"
#include "server/worker/sampler.h"
#include "tests/support/fake_clock.h"
#include "tests/support/fake_nvml.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

struct CudaFacts {
  CudaBuild build = {12020, {70, 90}};
  int driver = 12020;
  std::vector<CudaDevice> visible = {{0, "GPU-a", "Card", "0000:01:00.0", 1, 70},
                                     {1, "GPU-b", "Card", "0000:02:00.0", 1, 70}};
  int opened = -1;
  std::vector<std::string> mask;
};

class FakeCuda : public CudaDriver {
 public:
  explicit FakeCuda(CudaFacts& facts) : facts_(facts) {}
  CudaBuild build() const override { return facts_.build; }
  int DriverVersion() override { return facts_.driver; }
  void ShowOnly(const std::vector<std::string>& uuids) override { facts_.mask = uuids; }
  absl::StatusOr<std::vector<CudaDevice>> List() override { return facts_.visible; }
  absl::Status CreateContext(int /*ordinal*/) override { return absl::OkStatus(); }
  absl::StatusOr<std::unique_ptr<Gpu>> Open(int ordinal) override {
    facts_.opened = ordinal;
    return MakeSimGpu(host_, ordinal);
  }

 private:
  CudaFacts& facts_;
  SimHost host_{Must(SimConfig::Parse("v100"))};
};

class Hardware : public testing::Test {
 protected:
  // Each test has its own copy of the library, and so its own state.
  void SetUp() override {
    unsetenv("CUDA_VISIBLE_DEVICES");
    root.Write("/nvml.so", Must(ReadFile(FAKE_NVML)));
    nvml = static_cast<NvmlState*>(
        dlsym(dlopen(options.nvml_library.c_str(), RTLD_NOW), "nvml_state"));
    ASSERT_NE(nvml, nullptr);
  }

  std::unique_ptr<Machine> Make() {
    return MakeRealMachine(std::make_unique<FakeCuda>(cuda), options);
  }
  v1::Device Device(int index) { return Make()->Probe().environment().devices(index); }

  ScratchFolder root;
  RealMachineOptions options{
      .nvml_library = root.path() + "/nvml.so", .lock_folder = root.path(), .root = root.path()};
  NvmlState* nvml = nullptr;
  CudaFacts cuda;
};

TEST_F(Hardware, EachWayToCountTrafficGivesBytesInTheRightDirection) {
  const std::unique_ptr<Machine> machine = MakePassiveMachine(options);
  const Nvml& calls = machine->nvml();
  nvml->gpm_mib_per_second = 1000;
  nvml->utilisation = 30;
  ASSERT_TRUE(calls.StartGpm("GPU-a"));
  for (int reading = 0; reading < 3; ++reading) {
    const GpmReading gpm = calls.ReadGpm("GPU-a").value_or(GpmReading());
    EXPECT_THAT(gpm.bytes_per_second, testing::FieldsAre(1048576000, 524288000));
    EXPECT_EQ(gpm.kernel_percent, 30);
  }
  nvml->counted_bytes = (uint64_t{2} << 32) + 500;
  EXPECT_THAT(calls.ReadByteCounters("GPU-a"), testing::Optional(testing::FieldsAre(500, 250)));
  nvml->window_kb_per_second = 8;
  EXPECT_EQ(calls.ReadWindow("GPU-a", true), 8000);
  EXPECT_EQ(calls.ReadWindow("GPU-a", false), 4000);

  nvml->has_gpm = nvml->has_byte_counters = false;
  EXPECT_FALSE(calls.StartGpm("GPU-a") || calls.ReadByteCounters("GPU-a"));
  EXPECT_TRUE(calls.Answers());
}

TEST_F(Hardware, AHungCallEndsTheSamplerWithNoAnswerAndNoFigures) {
  options.nvml_timeout = std::chrono::milliseconds(200);
  nvml->processes = 1;
  const std::unique_ptr<Machine> machine = MakePassiveMachine(options);
  v1::Device device;
  device.set_uuid("GPU-a");
  FakeClock clock;
  std::vector<worker::v1::TrafficSample> samples;
  SampleWhileInUse(device, *machine, clock, [&](const worker::v1::Reply& reply) {
    samples.push_back(reply.sample());
    nvml->hanging = true;
  });
  nvml->hanging = false;
  ASSERT_GE(samples.size(), 1U);
  EXPECT_EQ(samples.back().ByteSizeLong(), 0U);
}

TEST_F(Hardware, AWaitingMpsServerKeepsNoSamplerAlive) {
  nvml->mps_server = true;
  nvml->mps_clients = 1;
  v1::Device device;
  device.set_uuid("GPU-a");
  FakeClock clock;
  std::vector<int> processes;
  SampleWhileInUse(device, *MakePassiveMachine(options), clock, [&](const auto& reply) {
    processes.push_back(reply.sample().processes_size());
    nvml->mps_clients = 0;
    nvml->mps_server = processes.size() < 3;
  });
  EXPECT_THAT(processes, testing::ElementsAre(1, 0));
}

TEST_F(Hardware, AGpuOfWhichNvmlTellsNothingIsNotCalledIdle) {
  nvml->used_bytes = 1 << 30;
  nvml->display = true;
  const std::unique_ptr<Machine> machine = MakePassiveMachine(options);
  v1::Device device;
  device.set_uuid("GPU-a");
  FakeClock clock;
  std::vector<bool> idle;
  const auto note = [&](const worker::v1::Reply& reply) {
    idle.push_back(reply.sample().answered());
  };
  SampleWhileInUse(device, *machine, clock, note);
  nvml->has_gpm = nvml->has_byte_counters = nvml->has_windows = false;
  SampleWhileInUse(device, *machine, clock, note);
  EXPECT_THAT(idle, testing::ElementsAre(true, false));
}

TEST_F(Hardware, ProbingOpensNoGpuAndCleansTheDriversText) {
  root.Write("/sys/bus/pci/devices/0000:02:00.0/numa_node", "1\n");
  EXPECT_EQ(Device(1).name(), "Card \uFFFD");
  EXPECT_EQ(Device(1).numa_node(), 1U);
  EXPECT_EQ(cuda.opened, -1);
}

TEST_F(Hardware, FourReasonsForNoCudaGetFourRemedies) {
  cuda.build = {13000, {75, 90}};
  EXPECT_THAT(Make()->Probe().problem(), HasSubstr("too old"));
  nvml->cuda_version = 13000;
  EXPECT_THAT(Device(0).problem(), HasSubstr("compute capability 7.0"));
  nvml->gpus = 0;
  EXPECT_THAT(Make()->Probe().problem(), HasSubstr("no GPU"));
  options.nvml_library = "/nowhere";
  cuda.driver = 0;
  EXPECT_THAT(Make()->Probe().problem(), HasSubstr("no NVIDIA driver"));
}

TEST(CodeForAGpu, IsItsFamilysOrPtxThatTheDriverCanCompile) {
  EXPECT_OK(CheckCodeFor({12080, {100, 120}}, 103, 12080));
  EXPECT_OK(CheckCodeFor({11080, {37, 90}}, 103, 12090));
  EXPECT_THAT(HintOf(CheckCodeFor({12080, {80}}, 90, 12020)),
              testing::ContainsRegex("driver.*CUDA 12.8"));
}

TEST(CodeForAGpu, NeedsAnOlderCudaOnlyIfTheGpuIsOld) {
  const auto hint = [](int gpu) { return HintOf(CheckCodeFor({13000, {90, 120}}, gpu, 13000)); };
  EXPECT_THAT(hint(103), testing::EndsWith("GPUFERRY_ARCHITECTURES=103"));
  EXPECT_THAT(hint(70), testing::ContainsRegex("GPUFERRY_ARCHITECTURES=70 .*CUDA 12"));
  EXPECT_THAT(hint(37), testing::ContainsRegex("GPUFERRY_ARCHITECTURES=37 .*CUDA 11"));
}

TEST_F(Hardware, GpusAreMatchedByUuidHoweverCudaNumbersThem) {
  setenv("CUDA_VISIBLE_DEVICES", "GPU-b", 1);
  cuda.visible = {{0, "GPU-b", "Card", "0000:02:00.0", 1, 70}};
  EXPECT_EQ(Device(0).problem_detail().reason(), v1::ERROR_REASON_GPU_HIDDEN);
  v1::Device second = Device(1);
  EXPECT_OK(Make()->Open(second).status());
  EXPECT_EQ(cuda.opened, 0);
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  cuda.visible.clear();
  EXPECT_THAT(Make()->Probe().problem(), HasSubstr("CUDA_VISIBLE_DEVICES is ''"));
}

TEST_F(Hardware, AMigInstanceCountsAsItsCardOnce) {
  nvml->mig = true;
  cuda.visible = {{0, "GPU-instance", "Card", "0000:01:00.0", 5, 70}};
  EXPECT_EQ(Make()->Probe().environment().devices_size(), 2);
  EXPECT_EQ(Device(0).uuid(), "GPU-a");
  EXPECT_EQ(Device(0).memory_bytes(), 5U);
  EXPECT_THAT(Device(0).mig_instances(), testing::ElementsAre("MIG-a"));
  EXPECT_THAT(Device(1).problem(), testing::ContainsRegex("MIG.*CUDA_VISIBLE_DEVICES=GPU-b"));
  EXPECT_EQ(Device(1).problem_detail().reason(), v1::ERROR_REASON_UNSUPPORTED);
  EXPECT_EQ(Device(0).occupancy(), v1::OCCUPANCY_FREE);
  nvml->processes = 1;
  EXPECT_EQ(Device(0).used_by(), "1 other process on MIG-a");
}

TEST_F(Hardware, BesideMigCudaIsMadeToShowTheWholeGpusUnlessTheUserChose) {
  root.Write("/proc/driver/nvidia/capabilities/mig/config", "");
  Make();
  EXPECT_THAT(cuda.mask, testing::IsEmpty());
  nvml->mig = true;
  root.Write("/proc/driver/nvidia/capabilities/gpu0/mig/gi1/access", "");
  setenv("CUDA_VISIBLE_DEVICES", "MIG-a", 1);
  Make();
  EXPECT_THAT(cuda.mask, testing::IsEmpty());
  unsetenv("CUDA_VISIBLE_DEVICES");
  options.start_cuda = true;
  Make();
  EXPECT_THAT(cuda.mask, testing::ElementsAre("GPU-b"));
}

TEST_F(Hardware, ProtectedPcieIsConfidentialAndAnOlderDriverIsAskedTheOlderWay) {
  EXPECT_FALSE(Device(0).confidential_computing());
  nvml->protected_pcie = true;
  EXPECT_TRUE(Device(0).confidential_computing());
  nvml->has_confidential_settings = false;
  nvml->confidential = true;
  EXPECT_TRUE(Device(0).confidential_computing());
}

TEST_F(Hardware, TheBestGenerationIsTheSystemsUnlessThatIsTheFirst) {
  EXPECT_EQ(Device(0).max_link().generation(), 4U);
  nvml->max_generation = 1;
  EXPECT_EQ(Device(0).max_link().generation(), 5U);
}

TEST_F(Hardware, HardwareSlowdownHasToLast) {
  nvml->slowdown_readings = 2;
  EXPECT_THAT(Device(0).throttling(), testing::IsEmpty());
  nvml->slowdown_readings = 5;
  EXPECT_THAT(Device(0).throttling(), testing::ElementsAre("hardware"));
}

TEST_F(Hardware, AGpuIsAUsersOwnOnlyIfEveryProcessOnItIs) {
  std::filesystem::create_directories(root.path() + "/proc/self/ns");
  std::filesystem::create_symlink("pid:[4026531836]", root.path() + "/proc/self/ns/pid");
  const v1::Device device = Device(0);
  EXPECT_FALSE(Make()->IsUsedOnlyBy(device, 1000));
  nvml->mps_clients = 2;
  root.Write("/proc/100/status", "Name:\tpython\nUid:\t1000\t1000\t1000\t1000\n");
  EXPECT_FALSE(Make()->IsUsedOnlyBy(device, 1000));
  root.Write("/proc/101/status", "Uid:\t1000\t1000\t1000\t1000\n");
  EXPECT_TRUE(Make()->IsUsedOnlyBy(device, 1000));
  EXPECT_FALSE(Make()->IsUsedOnlyBy(device, 100));
  std::filesystem::remove(root.path() + "/proc/self/ns/pid");
  EXPECT_FALSE(Make()->IsUsedOnlyBy(device, 1000));
}

TEST_F(Hardware, AGpuThatIsDeniedIsHiddenAndNotLost) {
  nvml->second_is_denied = true;
  EXPECT_EQ(Device(1).problem_detail().reason(), v1::ERROR_REASON_GPU_HIDDEN);
  EXPECT_EQ(Make()->Probe().environment().gpu_count(), 2U);
}

TEST_F(Hardware, ModesAndIdentityAreRecorded) {
  nvml->confidential = true;
  nvml->compute_mode = 3;
  const v1::Device device = Device(0);
  EXPECT_TRUE(device.confidential_computing() && device.exclusive_process());
  EXPECT_EQ(device.serial() + " " + device.vbios_version(), "1234 88.00");
  nvml->compute_mode = 2;
  EXPECT_THAT(Device(0).problem(), HasSubstr("Prohibited"));
  EXPECT_EQ(Device(0).problem_detail().reason(), v1::ERROR_REASON_UNSUPPORTED);
  EXPECT_FALSE(Device(1).has_problem());
}

TEST_F(Hardware, AnIdleMpsServerAndEccScrubbingLeaveAGpuFree) {
  nvml->mps_server = true;
  EXPECT_EQ(Device(0).occupancy(), v1::OCCUPANCY_FREE);
  nvml->mps_clients = 2;
  EXPECT_EQ(Device(0).used_by(), "2 other processes");
  nvml->mps_clients = 0;
  nvml->utilisation = 100;
  EXPECT_EQ(Device(0).occupancy(), v1::OCCUPANCY_FREE);
}

TEST_F(Hardware, InAContainerMemoryThatNobodyAccountsForIsOtherWork) {
  nvml->used_bytes = 100 << 20;
  EXPECT_EQ(Device(0).occupancy(), v1::OCCUPANCY_UNKNOWN);
  nvml->used_bytes = 500 << 20;
  EXPECT_EQ(Device(0).occupancy(), v1::OCCUPANCY_BUSY);
  nvml->mig = true;
  EXPECT_EQ(Device(0).occupancy(), v1::OCCUPANCY_BUSY);
}

TEST_F(Hardware, MemoryThatAnIdleGpuMayHoldNeverMakesItBusy) {
  nvml->used_bytes = 500 << 20;
  for (bool* cause : {&nvml->counts_reserve, &nvml->vgpu, &nvml->display, &nvml->numa_node}) {
    *cause = true;
    EXPECT_EQ(Device(0).occupancy(), v1::OCCUPANCY_UNKNOWN);
    *cause = false;
  }
  // Outside a container, every process is listed.
  std::filesystem::create_directories(root.path() + "/proc/self/ns");
  std::filesystem::create_symlink("pid:[4026531836]", root.path() + "/proc/self/ns/pid");
  EXPECT_EQ(Device(0).occupancy(), v1::OCCUPANCY_UNKNOWN);
}

TEST_F(Hardware, AJobThatOurOwnLoadHidesShowsByItsMemory) {
  const std::unique_ptr<Machine> machine = Make();
  v1::Device device = Device(0);
  nvml->processes = 1;
  nvml->used_bytes = nvml->process_bytes = 500 << 20;
  ASSERT_OK(machine->Open(device).status());
  nvml->utilisation = 100;
  EXPECT_EQ(machine->ReadOtherUse(device).occupancy, v1::OCCUPANCY_FREE);
  nvml->used_bytes *= 2;
  EXPECT_EQ(machine->ReadOtherUse(device).occupancy, v1::OCCUPANCY_BUSY);
  machine->ExpectUnlistedMemory(device);
  EXPECT_EQ(machine->ReadOtherUse(device).occupancy, v1::OCCUPANCY_UNKNOWN);
}

TEST_F(Hardware, AWorkerThatNvmlDoesNotListIsNotOtherWork) {
  const std::unique_ptr<Machine> machine = Make();
  v1::Device device = Device(0);
  nvml->used_bytes = 500 << 20;
  ASSERT_OK(machine->Open(device).status());
  EXPECT_EQ(machine->ReadOtherUse(device).occupancy, v1::OCCUPANCY_UNKNOWN);
  EXPECT_EQ(Make()->ReadOtherUse(device).occupancy, v1::OCCUPANCY_UNKNOWN);
}

TEST_F(Hardware, OurLoadOnOneGpuHidesNoLoadOnAnother) {
  const std::unique_ptr<Machine> machine = Make();
  v1::Device ours = Device(0);
  ASSERT_OK(machine->Open(ours).status());
  machine->EndRun();
  nvml->utilisation = 90;
  nvml->used_bytes = 100 << 20;
  EXPECT_FALSE(machine->ReadOtherUse(ours).busy());
  EXPECT_TRUE(machine->ReadOtherUse(Device(1)).busy());
}

TEST_F(Hardware, AStallIsUnknownUntilItEndsAndMakesUpNoReplays) {
  options.nvml_timeout = std::chrono::milliseconds(300);
  nvml->replays = 150;
  const std::unique_ptr<Machine> machine = Make();
  v1::Device device = Device(0);
  nvml->hanging = true;
  ASSERT_OK(machine->Open(device).status());
  EXPECT_EQ(machine->ReadOtherUse(device).occupancy, v1::OCCUPANCY_UNKNOWN);
  nvml->hanging = false;
  while (machine->ReadOtherUse(device).occupancy != v1::OCCUPANCY_FREE) std::this_thread::yield();
  machine->ReadLink(device);
  EXPECT_EQ(device.pcie_replays(), 150U);
  EXPECT_FALSE(device.has_pcie_replays_in_run());
}

TEST_F(Hardware, ALostGpuIsListedWithItsProblem) {
  nvml->second_is_lost = true;
  EXPECT_EQ(Device(1).problem_detail().reason(), v1::ERROR_REASON_GPU_LOST);
}

TEST_F(Hardware, WhatNvmlCannotSayIsAbsent) {
  nvml->link_supported = false;
  const v1::Device device = Device(0);
  EXPECT_FALSE(device.has_present_link() || device.has_pcie_replays() ||
               device.max_link().has_width());
  options.nvml_library = "/nowhere";
  EXPECT_EQ(Device(1).uuid(), "GPU-b");
  EXPECT_FALSE(Device(1).has_max_link());
}

TEST_F(Hardware, AHangingCallIsGivenUp) {
  options.nvml_timeout = std::chrono::milliseconds(300);
  nvml->hanging = true;
  const v1::Device device = Device(0);
  EXPECT_EQ(device.uuid(), "GPU-a");
  EXPECT_FALSE(device.has_present_link());
}

TEST_F(Hardware, TheLinkIsReadAgainDuringTheRun) {
  nvml->generation = 1;
  nvml->replays = 10;
  const std::unique_ptr<Machine> machine = Make();
  v1::Device device = Device(0);
  ASSERT_OK(machine->Open(device).status());
  nvml->generation = 4;
  nvml->replays = 13;
  nvml->throttle_reasons = 0x41;
  machine->ReadLink(device);
  EXPECT_EQ(device.link().generation(), 4U);
  EXPECT_EQ(device.pcie_replays_in_run(), 3U);
  EXPECT_THAT(device.throttling(), testing::ElementsAre("thermal"));
}

TEST_F(Hardware, WorkersTakeTurnsAndDoNotTakeEachOtherForNeighbours) {
  const std::unique_ptr<Machine> first = Make();
  const std::unique_ptr<Machine> second = Make();
  v1::Device device = Device(0);
  nvml->utilisation = 90;
  nvml->used_bytes = 500 << 20;
  EXPECT_EQ(second->ReadOtherUse(device).description, "other work, at 90% utilisation");
  EXPECT_TRUE(Must(first->TryBeginRun(0)));
  EXPECT_FALSE(Must(second->TryBeginRun(0)));
  ASSERT_OK(first->Open(device).status());
  nvml->processes = 1;
  nvml->process_bytes = nvml->used_bytes;
  first->EndRun();
  EXPECT_TRUE(Must(second->TryBeginRun(0)));
  EXPECT_EQ(first->ReadOtherUse(device).occupancy, v1::OCCUPANCY_FREE);
  EXPECT_EQ(second->ReadOtherUse(device).occupancy, v1::OCCUPANCY_FREE);
  nvml->processes = 2;
  EXPECT_EQ(second->ReadOtherUse(device).description, "1 other process");
}

}  // namespace
}  // namespace gpuferry
