// The host's NUMA nodes and PCI devices as hwloc sees them, and binding work next to a GPU.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/machine/host/system_files.h"

struct hwloc_topology;

namespace gpuferry {

using CpuList = std::vector<int>;

// Where a GPU's threads and host memory go.
struct Placement {
  CpuList cpus;
  // The node to prefer for memory.
  std::optional<uint32_t> memory_node;
  std::string description;
  // Whether threads and memory are on the GPU's node, if that is known.
  std::optional<bool> near;
};

// Safe to use from several threads. If hwloc cannot read the machine, every node is unknown.
class HostTopology {
 public:
  // `root` goes before /sys and /proc, for tests. Binding does nothing in such a topology. It sets
  // environment variables, so a thread that reads them may start only in `before_loading`.
  explicit HostTopology(const std::string& root = "",
                        const std::function<void()>& before_loading = nullptr);

  struct Synthetic {
    uint32_t nodes;
    uint32_t cpus_per_node;
  };
  // A machine that does not exist, whose PCI devices are in `files`. Binding does nothing here too.
  HostTopology(Synthetic shape, std::shared_ptr<const SystemFiles> files);

  HostTopology(const HostTopology&) = delete;
  HostTopology& operator=(const HostTopology&) = delete;
  ~HostTopology();

  // The nodes that this process may take memory from.
  std::vector<uint32_t> AllowedNodes() const;
  // Nothing where the firmware does not say, as on most virtual machines.
  std::optional<uint32_t> NodeOfPciDevice(const std::string& bus_id) const;

  // As near to `node` as the allowed CPUs permit.
  Placement PlanPlacement(std::optional<uint32_t> node, const CpuList& allowed) const;
  // Binds the calling thread and the threads that it starts later. Returns what was achieved.
  Placement Apply(Placement placement) const;

  void BindThread(const CpuList& cpus) const;
  // For whole pages that have not been touched yet.
  bool BindMemory(void* data, uint64_t bytes, uint32_t node) const;

 private:
  std::shared_ptr<const SystemFiles> files_;
  hwloc_topology* topology_ = nullptr;
};

}  // namespace gpuferry
