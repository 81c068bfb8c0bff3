#include "server/host/numa.h"

#include <absl/strings/numbers.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "common/base/files.h"
#include "common/base/text.h"

namespace gpuferry {
namespace {

constexpr uint32_t kMostNodes = 64;

bool PreferMemoryOn(std::optional<uint32_t> node) {
  const uint64_t mask = node ? uint64_t{1} << *node : 0;
  return syscall(SYS_set_mempolicy, node ? MPOL_PREFERRED : MPOL_DEFAULT, &mask, kMostNodes + 1) ==
         0;
}

}  // namespace

CpuList ParseCpuList(const std::string& text) {
  CpuList cpus;
  for (const std::string& range : Split(text, ',')) {
    const std::vector<std::string> ends = Split(range, '-');
    int first = 0;
    int last = 0;
    if (ends.size() > 2 || !absl::SimpleAtoi(ends.front(), &first) ||
        !absl::SimpleAtoi(ends.back(), &last))
      return {};
    for (int cpu = first; cpu <= std::min(last, CPU_SETSIZE - 1); ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

CpuList AllowedCpus() {
  cpu_set_t set;
  CpuList cpus;
  if (sched_getaffinity(0, sizeof set, &set) != 0) return cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

void RunOn(const CpuList& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  sched_setaffinity(0, sizeof set, &set);
}

std::vector<uint32_t> AllowedNodes() {
  std::vector<uint32_t> nodes;
  for (const std::string& line : Split(ReadFile("/proc/self/status").value_or(""), '\n')) {
    if (!line.starts_with("Mems_allowed_list:")) continue;
    for (const uint32_t node : ParseCpuList(Split(line, ':')[1])) {
      if (node < kMostNodes) nodes.push_back(node);
    }
  }
  return nodes;
}

bool BindToNode(void* data, uint64_t bytes, uint32_t node) {
  const uint64_t mask = uint64_t{1} << node;
  return syscall(SYS_mbind, data, bytes, MPOL_BIND, &mask, kMostNodes + 1, 0) == 0;
}

std::optional<uint32_t> NodeOfPciDevice(const std::string& bus_id, const std::string& root) {
  const std::string text =
      ReadFile(fmt::format("{}/sys/bus/pci/devices/{}/numa_node", root, bus_id)).value_or("");
  uint32_t node = 0;
  if (!absl::SimpleAtoi(text, &node) || node >= kMostNodes) return std::nullopt;
  return node;
}

Placement PlanPlacement(std::optional<uint32_t> node, const CpuList& allowed,
                        const std::string& root) {
  if (!node) return {allowed, std::nullopt, "anywhere, since the GPU's NUMA node is unknown"};
  const CpuList own = ParseCpuList(
      ReadFile(fmt::format("{}/sys/devices/system/node/node{}/cpulist", root, *node)).value_or(""));
  CpuList near;
  std::ranges::set_intersection(own, allowed, std::back_inserter(near));
  if (!near.empty()) return {near, node, fmt::format("on NUMA node {}", *node), true};
  return {allowed, node,
          fmt::format("memory on NUMA node {} and threads elsewhere, since {}", *node,
                      own.empty() ? "that node has no CPUs" : "the cpuset excludes its CPUs"),
          false};
}

Placement Apply(Placement placement) {
  RunOn(placement.cpus);
  if (!PreferMemoryOn(placement.memory_node) && placement.memory_node) {
    // A container often forbids the call. Memory then comes from the node of the thread that asks.
    placement.description += " (binding memory was not permitted, so it follows the thread)";
  } else if (placement.memory_node) {
    placement.near = true;
  }
  return placement;
}

}  // namespace gpuferry
