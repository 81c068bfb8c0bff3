// What --simulate MODEL[,KEY=VALUE...] asks for. The figures are a model's, not measurements.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lib/base/status.h"

namespace gpuferry {

// NVML's ways to count traffic. Each includes those before it.
enum class SimCounters { kNone, kWindows, kBytes, kGpm };

// Rates are in bytes or operations a second.
struct SimModel {
  std::string_view key;
  std::string_view name;
  int capability;
  uint64_t memory_bytes;
  uint32_t generation;
  // Lanes that the model's host has wired; the card has 16.
  uint32_t width;
  double send_rate;
  double receive_rate;
  // Each direction's share of its own rate while the other is busy.
  double duplex_share;
  // Pageable memory's share of the rate of pinned.
  double pageable_share;
  double memory_rate;
  double float32_rate;
  double float64_rate;
  bool migrates_on_demand;
  SimCounters counters;
};

enum class SimFault {
  kNone,
  kCorrupt,
  kCrash,
  kHang,
  kSticky,
  kOom,
  // These corrupt only direct copies between GPUs, copies beside other traffic, or kernels' output.
  kPeer,
  kLoaded,
  kKernel,
  // The GPU cannot be opened; or opening it hangs, and blocks the process's other GPUs too.
  kUnavailable,
  kOpenHang,
};

struct SimLink {
  uint32_t generation = 0;
  uint32_t width = 0;
};

struct SimConfig {
  SimModel model{};
  uint32_t gpus = 1;
  double pace = 0;
  uint64_t seed = 1;
  // The standard deviation between samples, and the largest change between runs, as fractions.
  double noise = 0.003;
  double drift = 0;
  // Seconds to start CUDA and to make each context, their release included; and the rate at which
  // memory is pinned.
  double start_seconds = 0;
  double context_seconds = 0;
  double pinning_rate = 3e9;

  // Each GPU's own link, and the best that its port can do.
  uint32_t generation = 0;
  uint32_t width = 16;
  uint32_t slot_generation = 0;
  std::optional<uint32_t> port_width;
  // A limit on the generation, which NVML shows and sysfs does not.
  uint32_t firmware_generation = UINT32_MAX;
  // How many GPUs share each PCIe switch. Those behind one switch have peer access.
  uint32_t gpus_per_switch = 1;
  // The link above that switch, and the best that its ends can do, if that is more.
  std::optional<SimLink> uplink;
  std::optional<SimLink> best_uplink;
  bool path_hidden = false;
  bool virtual_machine = false;
  // NUMA nodes, with the GPUs spread over them. If `misplaced`, memory lands on the wrong one.
  uint32_t nodes = 1;
  bool misplaced = false;

  // Factors on the speed of the link: all of it, one direction, the copy engines, peer copies.
  double scale = 1;
  double send_scale = 1;
  double receive_scale = 1;
  double engine_scale = 1;
  double peer_scale = 1;
  // This GPU's link runs at `slow_scale` of the others'.
  std::optional<uint32_t> slow_gpu;
  double slow_scale = 0.25;
  uint32_t copy_engines = 2;
  double pageable_share = 0;

  bool confidential = false;
  bool exclusive = false;
  bool launches_block = false;
  bool iommu = false;
  bool aspm = false;
  bool has_nvml = true;
  // Whether the kernel module is loaded, and whether a cgroup has taken every device file away.
  bool has_driver = true;
  bool revoked = false;
  // In a pod, NVML lists no other process. Under WSL2 it lists none, and the desktop holds memory.
  bool pod = false;
  bool wsl = false;
  bool throttled = false;
  // Errors in each run, and replays before the first.
  uint32_t replays = 0;
  uint32_t aer_errors = 0;
  uint32_t old_replays = 0;

  // Another process uses this GPU from `busy_after` virtual seconds into a run, or every GPU while
  // this file exists. It leaves the GPU, and those on its switch, `busy_scale` of their speed.
  std::optional<uint32_t> busy_gpu;
  double busy_after = 0;
  std::string busy_file;
  double busy_scale = 1;
  // The share of the link's pinned bandwidth that it uses, to the GPU and back.
  double traffic = 0;
  double traffic_back = 0;
  // Other processes keep copying host memory.
  bool busy_memory = false;

  // One that NVML counts and cannot reach, one that only the PCI bus shows, and one that a cgroup
  // hides.
  std::optional<uint32_t> lost_gpu;
  std::optional<uint32_t> unlisted_gpu;
  std::optional<uint32_t> hidden_gpu;
  // One in MIG mode, with one instance.
  std::optional<uint32_t> mig_gpu;
  SimFault fault = SimFault::kNone;
  // How many of the daemon's runs have it, from the first.
  uint32_t fault_runs = 1;
  // The only GPU that has the fault, if not all do.
  std::optional<uint32_t> faulty_gpu;
  // Which allocation fault=oom refuses, from 1.
  uint32_t failing_allocation = 1;

  static absl::StatusOr<SimConfig> Parse(std::string_view text);

  // Unless `port` says otherwise, eight lanes are wired so, and fewer have trained down.
  uint32_t PortWidth() const { return std::max(width, port_width.value_or(width == 8 ? 8 : 16)); }
  bool Works(uint32_t gpu) const {
    return has_driver && !revoked && lost_gpu != gpu && unlisted_gpu != gpu && hidden_gpu != gpu;
  }
  uint32_t NodeOf(uint32_t gpu) const { return gpu * nodes / gpus; }
  bool ShareSwitch(uint32_t a, uint32_t b) const {
    return a / gpus_per_switch == b / gpus_per_switch;
  }
};

}  // namespace gpuferry
