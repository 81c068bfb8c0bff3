#include "tests/gpu/rig.h"

#include <filesystem>

#include "server/gpu/cuda/real_machine.h"
#include "server/gpu/simulator/sim_machine.h"

namespace gpuferry {
namespace {

bool HasDriver() {
  const std::unique_ptr<CudaDriver> cuda = MakeCudaDriver();
  return cuda != nullptr && std::filesystem::exists("/dev/nvidiactl");
}

}  // namespace

void GpuTest::SetUp() {
  machine_ = simulated() ? MakeSimMachine(Must(SimConfig::Parse("v100")))
                         : MakeRealMachine(MakeCudaDriver(), {});
  const worker::v1::Inventory inventory = machine_->Probe();
  // Where there is a driver, a GPU that cannot be used is a failure.
  if (inventory.has_problem() && !HasDriver())
    GTEST_SKIP() << "needs a GPU: " << inventory.problem();
  ASSERT_FALSE(inventory.has_problem()) << inventory.problem();
  v1::Device device = inventory.environment().devices(0);
  gpu_ = Must(machine_->Open(device));
  host().SetVerifying(true);
}

void GpuTest::TearDown() {
  if (gpu_ == nullptr) return;
  gpu_->SynchronizeDevice();
  EXPECT_OK(gpu_->status());
}

Buffer GpuTest::Filled(MemoryKind kind, uint64_t bytes, Pattern pattern) const {
  Buffer buffer = Allocate(kind, bytes);
  WritePattern(gpu(), host(), *buffer, pattern);
  return buffer;
}

}  // namespace gpuferry
