#include "server/machine/host/host_topology.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <hwloc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iterator>
#include <memory>
#include <utility>

namespace gpuferry {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

template <typename Indices>
Bitmap BitmapOf(const Indices& indices) {
  Bitmap bitmap(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  for (const auto index : indices) hwloc_bitmap_set(bitmap.get(), index);
  return bitmap;
}

// Only CPUs, NUMA nodes and PCI devices are wanted, and every new worker waits for this. Null if it
// fails. `synthetic` describes a machine in hwloc's syntax, or is empty for the one in sysfs.
hwloc_topology_t Load(const std::string& synthetic, const std::function<void()>& before_loading) {
  // Its plugins would load OpenCL, NVML and CUDA, with no timeout on a driver that hangs.
  setenv("HWLOC_PLUGINS_PATH", "", 1);
  setenv("HWLOC_HIDE_ERRORS", "2", 0);
  if (before_loading) before_loading();
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return nullptr;
  if (!synthetic.empty()) hwloc_topology_set_synthetic(topology, synthetic.c_str());
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  // A GPU's node has to be found even where the cpuset excludes it.
  hwloc_topology_set_flags(
      topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_NO_DISTANCES |
                    HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS | HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS);
  if (hwloc_topology_load(topology) == 0) return topology;
  hwloc_topology_destroy(topology);
  return nullptr;
}

}  // namespace

HostTopology::HostTopology(const std::string& root, const std::function<void()>& before_loading)
    : files_(FilesUnder(root)) {
  root.empty() ? unsetenv("HWLOC_FSROOT") : setenv("HWLOC_FSROOT", root.c_str(), 1);
  topology_ = Load("", before_loading);
}

HostTopology::HostTopology(Synthetic shape, std::shared_ptr<const SystemFiles> files)
    : files_(std::move(files)),
      topology_(Load(fmt::format("node:{} pu:{}", shape.nodes, shape.cpus_per_node), nullptr)) {}

HostTopology::~HostTopology() {
  if (topology_ != nullptr) hwloc_topology_destroy(topology_);
}

std::vector<uint32_t> HostTopology::AllowedNodes() const {
  std::vector<uint32_t> nodes;
  if (topology_ == nullptr) return nodes;
  const hwloc_const_nodeset_t allowed = hwloc_topology_get_allowed_nodeset(topology_);
  for (int node = -1; (node = hwloc_bitmap_next(allowed, node)) >= 0;) nodes.push_back(node);
  return nodes;
}

std::optional<uint32_t> HostTopology::NodeOfPciDevice(const std::string& bus_id) const {
  hwloc_obj_t device =
      topology_ == nullptr ? nullptr : hwloc_get_pcidev_by_busidstring(topology_, bus_id.c_str());
  if (device != nullptr && hwloc_get_nbobjs_by_type(topology_, HWLOC_OBJ_NUMANODE) > 1) {
    const hwloc_const_nodeset_t near = hwloc_get_non_io_ancestor_obj(topology_, device)->nodeset;
    if (hwloc_bitmap_weight(near) == 1) return hwloc_bitmap_first(near);
  }
  // hwloc places a device by its CPUs, so it cannot tell an unknown node from a machine's only one,
  // or from one without CPUs. The kernel's attribute can.
  const std::string path = fmt::format("/sys/bus/pci/devices/{}/numa_node", bus_id);
  uint32_t node = 0;
  if (!absl::SimpleAtoi(files_->Read(path), &node)) return std::nullopt;
  return node;
}

Placement HostTopology::PlanPlacement(std::optional<uint32_t> node, const CpuList& allowed) const {
  if (!node) return {allowed, std::nullopt, "anywhere, since the GPU's NUMA node is unknown"};
  const hwloc_obj* found =
      topology_ == nullptr ? nullptr : hwloc_get_numanode_obj_by_os_index(topology_, *node);
  const bool has_cpus = found != nullptr && hwloc_bitmap_iszero(found->cpuset) == 0;
  CpuList near;
  std::ranges::copy_if(allowed, std::back_inserter(near),
                       [&](int cpu) { return has_cpus && hwloc_bitmap_isset(found->cpuset, cpu); });
  if (!near.empty()) return {near, node, fmt::format("on NUMA node {}", *node), true};
  return {allowed, node,
          fmt::format("memory on NUMA node {} and threads elsewhere, since {}", *node,
                      has_cpus ? "the cpuset excludes its CPUs" : "that node has no CPUs"),
          false};
}

Placement HostTopology::Apply(Placement placement) const {
  if (topology_ == nullptr) return placement;
  BindThread(placement.cpus);
  // Without HWLOC_MEMBIND_STRICT, binding only prefers the node.
  constexpr int kFlags = HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET;
  if (!placement.memory_node) {
    hwloc_set_membind(topology_, hwloc_topology_get_topology_nodeset(topology_),
                      HWLOC_MEMBIND_DEFAULT, kFlags);
  } else if (hwloc_set_membind(topology_, BitmapOf(std::array{*placement.memory_node}).get(),
                               HWLOC_MEMBIND_BIND, kFlags) == 0) {
    placement.near = true;
  } else {
    // A container often forbids the call. Memory then comes from the node of the thread that asks.
    placement.description += " (binding memory was not permitted, so it follows the thread)";
  }
  return placement;
}

void HostTopology::BindThread(const CpuList& cpus) const {
  if (topology_ != nullptr)
    hwloc_set_cpubind(topology_, BitmapOf(cpus).get(), HWLOC_CPUBIND_THREAD);
}

bool HostTopology::BindMemory(void* data, uint64_t bytes, uint32_t node) const {
  return topology_ != nullptr &&
         hwloc_set_area_membind(topology_, data, bytes, BitmapOf(std::array{node}).get(),
                                HWLOC_MEMBIND_BIND,
                                HWLOC_MEMBIND_STRICT | HWLOC_MEMBIND_BYNODESET) == 0;
}

}  // namespace gpuferry
