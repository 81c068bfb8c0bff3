// What --simulate MODEL[,KEY=VALUE...] asks for. The figures are a model's, not measurements.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace gpuferry {

// Rates are in bytes or operations a second.
struct SimModel {
  std::string_view key;
  std::string_view name;
  std::string_view capability;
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
};

enum class SimFault { kNone, kCorrupt, kCrash, kHang, kSticky, kOom };

struct SimConfig {
  SimModel model{};
  uint32_t gpus = 1;
  uint32_t width = 16;
  double scale = 1;
  double pace = 0;
  uint64_t seed = 1;
  SimFault fault = SimFault::kNone;
  // Which allocation fault=oom refuses, from 1.
  uint32_t failing_allocation = 1;
  uint32_t copy_engines = 2;
  double pageable_share = 0;
  // The standard deviation between samples, and the largest change between runs, as fractions.
  double noise = 0.003;
  double drift = 0;
  bool launches_block = false;
  // This GPU's link runs at `slow_scale` of the others'.
  std::optional<uint32_t> slow_gpu;
  double slow_scale = 0.25;
  // NUMA nodes, with the GPUs spread over them. If `misplaced`, memory lands on the wrong one.
  uint32_t nodes = 1;
  bool misplaced = false;
  // How many GPUs share each PCIe switch. Those behind one switch have peer access.
  uint32_t gpus_per_switch = 1;
  // What NVML would report.
  uint32_t generation = 0;
  uint32_t slot_generation = 0;
  uint32_t replays = 0;
  bool throttled = false;
  bool has_nvml = true;
  // Another process uses this GPU always, or every GPU while this file exists.
  std::optional<uint32_t> busy_gpu;
  std::string busy_file;

  static absl::StatusOr<SimConfig> Parse(std::string_view text);

  // The GPU's link speed as a share of the model's.
  double LinkScale(uint32_t gpu) const;
  uint32_t NodeOf(uint32_t gpu) const { return gpu * nodes / gpus; }
  bool ShareSwitch(uint32_t a, uint32_t b) const {
    return a / gpus_per_switch == b / gpus_per_switch;
  }
};

}  // namespace gpuferry
