// Placing threads and memory next to a GPU. `root` goes before /sys.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpuferry {

using CpuList = std::vector<int>;

// Linux's "0-3,8". Anything else gives an empty list.
CpuList ParseCpuList(const std::string& text);

// The CPUs that the calling thread may run on.
CpuList AllowedCpus();
void RunOn(const CpuList& cpus);

// The nodes that this process may take memory from.
std::vector<uint32_t> AllowedNodes();
// For whole pages that have not been touched yet.
bool BindToNode(void* data, uint64_t bytes, uint32_t node);

// Nothing where the firmware does not say, as on most virtual machines.
std::optional<uint32_t> NodeOfPciDevice(const std::string& bus_id, const std::string& root = "");

struct Placement {
  CpuList cpus;
  // The node to prefer for memory.
  std::optional<uint32_t> memory_node;
  std::string description;
  // Whether work and memory are on the GPU's node, if that is known.
  std::optional<bool> near;
};

// As near to `node` as the allowed CPUs permit.
Placement PlanPlacement(std::optional<uint32_t> node, const CpuList& allowed,
                        const std::string& root = "");

// Applies to the calling thread and to threads that it starts later. Returns where it ended up.
Placement Apply(Placement placement);

}  // namespace gpuferry
