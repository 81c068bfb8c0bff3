#include "tests/gpu/rig.h"

#include "server/gpu/cuda/real_machine.h"
#include "server/gpu/simulator/sim_machine.h"

namespace gpuferry {

void GpuTest::SetUp() {
  machine_ = simulated() ? MakeSimMachine(Must(SimConfig::Parse("v100")))
                         : MakeRealMachine(MakeCudaDriver(), {});
  const worker::v1::Inventory inventory = machine_->Probe();
  if (inventory.has_problem()) GTEST_SKIP() << "needs a GPU: " << inventory.problem();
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
