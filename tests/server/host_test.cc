#include "kernels/staged/stream_copy.h"
#include "lib/base/units.h"
#include "server/machine/host/host_facts.h"
#include "server/machine/host/host_topology.h"
#include "server/machine/host/thread_pool.h"
#include "tests/support/properties.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::ElementsAre;

class HostFiles : public testing::Test {
 protected:
  void SetUp() override {
    root.Write("/proc/meminfo", "MemTotal: 67108864 kB\nMemAvailable: 33554432 kB\n");
  }
  ScratchFolder root;
};

TEST_F(HostFiles, FollowsTheTightestLimitAboveItsCgroup) {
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

TEST_F(HostFiles, ReadsTheOlderCgroupsToo) {
  root.Write("/proc/self/cgroup", "4:memory:/job\n3:cpu,cpuacct:/job\n");
  root.Write("/sys/fs/cgroup/memory/job/memory.limit_in_bytes", "1073741824\n");
  root.Write("/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(ReadHostFacts(root.path()).memory_bytes, kGiB);
  EXPECT_EQ(ReadHostFacts(root.path()).threads, AllowedCpus().size());
}

TEST_F(HostFiles, HasUsableLimitsWhateverItsFilesHold) {
  EXPECT_PROPERTY([&] {
    root.Write("/proc/self/cgroup", Mangled("0::/a/b\n"));
    root.Write("/sys/fs/cgroup/a/cpu.max", Mangled("200000 100000"));
    root.Write("/sys/fs/cgroup/a/memory.max", Mangled("1073741824"));
    const HostFacts facts = ReadHostFacts(root.path());
    RC_ASSERT(facts.threads >= 1U && facts.memory_bytes <= 64 * kGiB &&
              facts.available_bytes <= facts.memory_bytes);
  });
}

// Nodes 0 and 2 have CPUs, and node 1 has only memory.
void WriteThreeNodes(const ScratchFolder& root) {
  root.Write("/sys/devices/system/cpu/online", "0-4\n");
  for (int cpu = 0; cpu < 5; ++cpu) {
    for (const char* file : {"core_cpus", "thread_siblings", "package_cpus", "core_siblings"})
      root.Write(fmt::format("/sys/devices/system/cpu/cpu{}/topology/{}", cpu, file),
                 fmt::format("{:x}\n", 1 << cpu));
  }
  root.Write("/sys/devices/system/node/online", "0-2\n");
  root.Write("/sys/devices/system/node/node0/cpumap", "13\n");
  root.Write("/sys/devices/system/node/node1/cpumap", "00\n");
  root.Write("/sys/devices/system/node/node2/cpumap", "0c\n");
}

TEST_F(HostFiles, PlacesWorkAsNearTheGpuAsItMayAndSaysWhere) {
  WriteThreeNodes(root);
  root.Write("/sys/bus/pci/devices/x/numa_node", "-1\n");
  const HostTopology topology(root.path());
  EXPECT_EQ(topology.NodeOfPciDevice("x"), std::nullopt);
  EXPECT_THAT(topology.PlanPlacement(std::nullopt, {0}).description, HasSubstr("unknown"));
  EXPECT_THAT(topology.PlanPlacement(0, {1, 2, 4}).cpus, ElementsAre(1, 4));
  EXPECT_THAT(topology.PlanPlacement(0, {2}).description, HasSubstr("cpuset excludes"));
  EXPECT_THAT(topology.PlanPlacement(1, {2}).description, HasSubstr("no CPUs"));
}

TEST_F(HostFiles, FindsAGpusNodeFromThePciTree) {
  WriteThreeNodes(root);
  const auto add_gpu = [&](const std::string& bus_id, const std::string& cpus) {
    root.Write("/sys/bus/pci/devices/" + bus_id + "/class", "0x030200\n");
    root.Write("/sys/bus/pci/devices/" + bus_id + "/local_cpus", cpus);
  };
  add_gpu("0000:3b:00.0", "0c\n");
  add_gpu("0000:5e:00.0", "1f\n");
  add_gpu("0000:86:00.0", "00\n");
  root.Write("/sys/bus/pci/devices/0000:86:00.0/numa_node", "1\n");
  const HostTopology topology(root.path());
  EXPECT_EQ(topology.NodeOfPciDevice("0000:3b:00.0"), 2U);
  EXPECT_EQ(topology.NodeOfPciDevice("0000:5e:00.0"), std::nullopt);
  EXPECT_EQ(topology.NodeOfPciDevice("0000:86:00.0"), 1U);
  EXPECT_THAT(topology.AllowedNodes(), ElementsAre(0, 1, 2));
}

TEST(HostTopology, BindsOnlyTheCallingThread) {
  const HostTopology topology;
  const CpuList all = AllowedCpus();
  std::thread([&] {
    topology.Apply({.cpus = {all.back()}});
    EXPECT_THAT(AllowedCpus(), ElementsAre(all.back()));
  }).join();
  EXPECT_EQ(AllowedCpus(), all);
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
    std::string from(100'200, ' ');
    for (size_t i = 0; i < from.size(); ++i) from[i] = static_cast<char>(i % 251 + 1);
    const size_t at = Below(130);
    const size_t source = Below(130);
    const size_t bytes = Below(2) == 0 ? Below(1000) : 25'000 * Below(4) + Below(25'000);
    std::string to(from.size(), '\0');
    StreamCopy(&to[at], &from[source], bytes, static_cast<CopyUse>(Below(4)));
    RC_ASSERT(to == std::string(from.size(), '\0').replace(at, bytes, from, source, bytes));
  });
}

}  // namespace
}  // namespace gpuferry
