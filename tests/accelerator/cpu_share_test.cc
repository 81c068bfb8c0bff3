#include "preload/accelerator/cpu_share.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "tests/support/scratch_folder.h"

namespace gpuferry::accelerator {
namespace {

class CpuShareTest : public testing::Test {
 protected:
  void SetUp() override { clearenv(); }

  unsigned Share(unsigned allowed, unsigned gpus = 1) const {
    return CpuShare(machine.path(), allowed, gpus);
  }

  std::vector<int> Local(const std::vector<int>& allowed) const {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (const int cpu : allowed) CPU_SET(cpu, &set);
    set = LocalCpus(machine.path(), "0000:3B:00.0", set);
    std::vector<int> local;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &set)) local.push_back(cpu);
    }
    return local;
  }

  ScratchFolder machine;
};

TEST_F(CpuShareTest, TheTightestQuotaAboveTheProcessCounts) {
  EXPECT_EQ(Share(64), 64);
  machine.Write("/proc/self/cgroup", "0::/pod/container\n");
  machine.Write("/sys/fs/cgroup/pod/container/cpu.max", "max 100000\n");
  EXPECT_EQ(Share(64), 64);
  machine.Write("/sys/fs/cgroup/pod/cpu.max", "450000 100000\n");
  EXPECT_EQ(Share(64), 4);
  EXPECT_EQ(Share(2), 2);
  machine.Write("/sys/fs/cgroup/cpu.max", "50000 100000\n");
  EXPECT_EQ(Share(64), 1);
}

TEST_F(CpuShareTest, SoDoesOneInCgroupV1) {
  machine.Write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/job\n0::/\n");
  machine.Write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  machine.Write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(Share(64), 64);
  machine.Write("/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "600000\n");
  machine.Write("/sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(Share(64), 6);
}

TEST_F(CpuShareTest, RanksSplitTheCpusAndTheQuota) {
  EXPECT_EQ(Share(64, 8), 8);
  setenv("LOCAL_WORLD_SIZE", "2", 1);
  EXPECT_EQ(Share(64, 8), 32);
  machine.Write("/sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(Share(64, 8), 4);
  setenv("LOCAL_WORLD_SIZE", "16", 1);
  EXPECT_EQ(Share(64, 8), 1);
}

TEST_F(CpuShareTest, ARankThatIsBoundToItsShareKeepsAllOfIt) {
  machine.Write("/sys/devices/system/cpu/online", "0-63\n");
  setenv("SLURM_STEP_TASKS_PER_NODE", "8(x2)", 1);
  EXPECT_EQ(Share(8), 8);
  EXPECT_EQ(Share(64), 8);
  setenv("SLURM_CPUS_ON_NODE", "16", 1);
  EXPECT_EQ(Share(16), 2);
}

TEST_F(CpuShareTest, ThreadsSitOnTheGpusNodeIfTheyMay) {
  EXPECT_THAT(Local({0, 9}), testing::ElementsAre(0, 9));
  machine.Write("/sys/bus/pci/devices/0000:3b:00.0/local_cpulist", "4-7,9,20-23\n");
  EXPECT_THAT(Local({0, 4, 7, 8, 9, 23}), testing::ElementsAre(4, 7, 9, 23));
  EXPECT_THAT(Local({0, 1}), testing::ElementsAre(0, 1));
}

}  // namespace
}  // namespace gpuferry::accelerator
