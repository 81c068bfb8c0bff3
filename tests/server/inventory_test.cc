// What the inventory makes of simulated sources.

#include <set>

#include "lib/model/checks.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

v1::Environment Surveyed(const std::string& simulation) {
  return InventoryOf(simulation).environment();
}

TEST(Inventory, AHiddenGpuMayBeDeadUnlessTheDriverStartedIt) {
  EXPECT_FALSE(Surveyed("h100,gpus=8,hidden=7").other_devices(0).maybe_dead());
  const v1::Device dead = Surveyed("h100,gpus=8,unlisted=7,hidden=7").other_devices(0);
  EXPECT_TRUE(IsHidden(dead) && dead.maybe_dead());
  EXPECT_EQ(dead.uuid(), "");
}

TEST(Inventory, AHiddenGpuHasItsPath) {
  const v1::Environment host = Surveyed("h100,gpus=4,switch=2,hidden=0");
  const v1::Device& hidden = host.other_devices(0);
  EXPECT_EQ(hidden.path_visibility(), v1::PATH_VISIBILITY_COMPLETE);
  ASSERT_EQ(hidden.path_size(), 2);
  EXPECT_EQ(hidden.path(1).port(), host.devices(0).path(1).port());
  EXPECT_NE(hidden.path(1).port(), host.devices(1).path(1).port());
}

TEST(Inventory, AContainerThatLostItsDevicesHasLostNoGpu) {
  const v1::Environment host = Surveyed("h100,gpus=2,revoked=1");
  EXPECT_EQ(host.gpu_count(), 2U);
  for (const v1::Device* gpu : AllDevices(host)) EXPECT_TRUE(IsHidden(*gpu) && !gpu->maybe_dead());
  EXPECT_TRUE(IsLost(Surveyed("h100,lost=0").devices(0)));
  EXPECT_TRUE(IsLost(Surveyed("h100,wsl=1,lost=0").devices(0)));
}

TEST(Inventory, GpusAreCountedOnlyIfTheDriverAnswers) {
  const worker::v1::Inventory upgrading = InventoryOf("h100,gpus=2,driver=0");
  EXPECT_TRUE(upgrading.has_problem());
  EXPECT_FALSE(upgrading.environment().has_gpu_count());
  EXPECT_EQ(upgrading.environment().other_devices_size(), 2);
  EXPECT_TRUE(Surveyed("h100,unlisted=0").has_gpu_count());
}

TEST(Inventory, WslIsKnownByItsKernelAndHidesThePath) {
  const v1::Device gpu = Surveyed("h100,wsl=1").devices(0);
  EXPECT_TRUE(gpu.wsl());
  EXPECT_EQ(gpu.occupancy(), v1::OCCUPANCY_UNKNOWN);
  EXPECT_EQ(gpu.path_visibility(), v1::PATH_VISIBILITY_HIDDEN);
  EXPECT_FALSE(Surveyed("h100,uplink=hidden").devices(0).has_wsl());
}

TEST(Inventory, OneMigGpuLeavesTheOthersToBeChecked) {
  const v1::Environment host = Surveyed("h100,gpus=3,mig=1");
  EXPECT_EQ(host.devices(1).problem_detail().reason(), v1::ERROR_REASON_UNSUPPORTED);
  const v1::Run run = Simulate("h100,gpus=3,mig=1", "{'check':{}}");
  for (const uint32_t gpu : {0, 2})
    EXPECT_EQ(FindingOf(run, "verdict", gpu).verdict(), v1::VERDICT_PASS);
  EXPECT_FALSE(Surveyed("h100,mig=0").devices(0).has_problem());
}

TEST(Inventory, ALinkAtItsFirmwaresLimitHasNotTrainedDown) {
  const auto verdict = [](const std::string& keys) {
    return FindingOf(Simulate("h100," + keys, "{'check':{}}"), "verdict").verdict();
  };
  EXPECT_EQ(verdict("firmware=4"), v1::VERDICT_PASS);
  EXPECT_EQ(verdict("firmware=3,uplink=hidden"), v1::VERDICT_PASS);
  EXPECT_EQ(verdict("firmware=4,generation=3"), v1::VERDICT_FAIL);
  EXPECT_EQ(verdict("firmware=1"), v1::VERDICT_FAIL);
  EXPECT_EQ(verdict("firmware=1,uplink=hidden"), v1::VERDICT_FAIL);
}

TEST(Pod, AJobThatStartsDuringACheckIsSeenAsOnTheHostAndFailsNothing) {
  std::set<v1::Occupancy> seen;
  for (const double start : {0.001, 0.05, 0.1, 0.15, 10.0}) {
    const std::string host = fmt::format("h100,busy=0,busy-scale=0.2,busy-after={}", start);
    const v1::Run run = Simulate(host + ",pod=1", "{'check':{}}");
    const v1::Occupancy occupancy = run.environment().devices(0).occupancy();
    EXPECT_EQ(occupancy, Simulate(host, "{'check':{}}").environment().devices(0).occupancy());
    EXPECT_LT(run.verdict(), v1::VERDICT_FAIL) << start;
    seen.insert(occupancy);
  }
  EXPECT_THAT(seen, testing::ElementsAre(v1::OCCUPANCY_FREE, v1::OCCUPANCY_BUSY));
}

TEST(SimulatedFault, OfKernelsSparesPlainCopies) {
  EXPECT_FALSE(Simulate("h100,fault=kernel", "{'transfer':{}}").has_error());
  EXPECT_EQ(Simulate("h100,fault=kernel", "{'overlap':{}}").error().reason(),
            v1::ERROR_REASON_WRONG_DATA);
}

}  // namespace
}  // namespace gpuferry
