#include "common/base/units.h"
#include "kernels/staged/stream_copy.h"
#include "server/host/host_facts.h"
#include "server/host/numa.h"
#include "server/host/thread_pool.h"
#include "tests/support/properties.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::ElementsAre;

class Host : public testing::Test {
 protected:
  void SetUp() override {
    root.Write("/proc/meminfo", "MemTotal: 67108864 kB\nMemAvailable: 33554432 kB\n");
  }
  ScratchFolder root;
};

TEST_F(Host, FollowsTheTightestLimitAboveItsCgroup) {
  root.Write("/proc/self/cgroup", "0::/pod/container\n");
  root.Write("/sys/fs/cgroup/pod/container/memory.max", "max\n");
  root.Write("/sys/fs/cgroup/pod/memory.max", "4294967296\n");
  root.Write("/sys/fs/cgroup/pod/memory.stat", "anon 1073741824\nfile 2147483648\n");
  root.Write("/sys/fs/cgroup/pod/container/cpu.max", "50000 100000\n");
  const HostFacts facts = ReadHostFacts(root.path());
  EXPECT_EQ(facts.memory_bytes, 4 * kGiB);
  EXPECT_EQ(facts.available_bytes, 3 * kGiB);
  EXPECT_EQ(facts.threads, 1U);
}

TEST_F(Host, ReadsTheOlderCgroupsToo) {
  root.Write("/proc/self/cgroup", "4:memory:/job\n3:cpu,cpuacct:/job\n");
  root.Write("/sys/fs/cgroup/memory/job/memory.limit_in_bytes", "1073741824\n");
  root.Write("/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(ReadHostFacts(root.path()).memory_bytes, kGiB);
  EXPECT_EQ(ReadHostFacts(root.path()).threads, AllowedCpus().size());
}

TEST_F(Host, HasUsableLimitsWhateverItsFilesHold) {
  EXPECT_PROPERTY([&] {
    root.Write("/proc/self/cgroup", Mangled("0::/a/b\n"));
    root.Write("/sys/fs/cgroup/a/cpu.max", Mangled("200000 100000"));
    root.Write("/sys/fs/cgroup/a/memory.max", Mangled("1073741824"));
    const HostFacts facts = ReadHostFacts(root.path());
    RC_ASSERT(facts.threads >= 1U && facts.memory_bytes <= 64 * kGiB &&
              facts.available_bytes <= facts.memory_bytes);
  });
}

TEST_F(Host, PlacesWorkAsNearTheGpuAsItMayAndSaysWhere) {
  root.Write("/sys/bus/pci/devices/x/numa_node", "-1\n");
  root.Write("/sys/devices/system/node/node0/cpulist", "0-1,4\n");
  root.Write("/sys/devices/system/node/node1/cpulist", "\n");
  EXPECT_EQ(NodeOfPciDevice("x", root.path()), std::nullopt);
  EXPECT_THAT(PlanPlacement(std::nullopt, {0}, root.path()).description, HasSubstr("unknown"));
  EXPECT_THAT(PlanPlacement(0, {1, 2, 4}, root.path()).cpus, ElementsAre(1, 4));
  EXPECT_THAT(PlanPlacement(0, {2}, root.path()).description, HasSubstr("cpuset excludes"));
  EXPECT_THAT(PlanPlacement(1, {2}, root.path()).description, HasSubstr("no CPUs"));
}

TEST(CpuLists, HoldOnlyCpusThatASetCan) {
  EXPECT_PROPERTY([] {
    for (const int cpu : ParseCpuList(Mangled("0-3,8,10-12"))) RC_ASSERT(cpu >= 0 && cpu < 1024);
  });
}

TEST(ThreadPool, RunsEachPartOnceInEveryRound) {
  ThreadPool pool(4, [] {});
  std::vector<int> counts(4);
  for (uint32_t round = 0; round < 400; ++round)
    pool.Run(round % 4 + 1, [&](uint32_t part) { ++counts[part]; });
  EXPECT_THAT(counts, ElementsAre(400, 300, 200, 100));
}

TEST(StreamCopy, IsMemcpyAtAnySizeAndAlignment) {
  EXPECT_PROPERTY([] {
    std::string from(1200, ' ');
    for (size_t i = 0; i < from.size(); ++i) from[i] = static_cast<char>(i % 251 + 1);
    const size_t at = Below(130);
    const size_t source = Below(130);
    const size_t bytes = Below(1000);
    std::string to(1200, '\0');
    StreamCopy(&to[at], &from[source], bytes);
    RC_ASSERT(to == std::string(1200, '\0').replace(at, bytes, from, source, bytes));
  });
}

}  // namespace
}  // namespace gpuferry
