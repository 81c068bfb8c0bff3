#pragma once

#include <atomic>

// What the fake libnvidia-ml answers. A test gets at it through the symbol `nvml_state`.
struct NvmlState {
  unsigned gpus = 2;
  int cuda_version = 12020;
  unsigned generation = 4;
  unsigned max_generation = 4;
  // Compute processes, besides an MPS server and its clients. In MIG mode they are on the instance.
  unsigned processes = 0;
  bool mps_server = false;
  unsigned mps_clients = 0;
  // In use, and what each of `processes` is said to hold.
  unsigned long long used_bytes = 0;
  unsigned long long process_bytes = 0;
  // Four ways for an idle GPU to show memory in use.
  bool counts_reserve = false;
  bool vgpu = false;
  bool display = false;
  bool numa_node = false;
  unsigned utilisation = 0;
  unsigned replays = 0;
  unsigned long long throttle_reasons = 0;
  // How many more readings show hardware slowdown.
  unsigned slowdown_readings = 0;
  bool link_supported = true;
  bool confidential = false;
  bool protected_pcie = false;
  bool has_confidential_settings = true;
  // These two are the first GPU's.
  bool mig = false;
  unsigned compute_mode = 0;
  bool second_is_lost = false;
  bool second_is_denied = false;
  // The ways to count traffic that it has, and what each gives to the GPU. Half as much goes back.
  bool has_gpm = true;
  double gpm_mib_per_second = 0;
  bool has_byte_counters = true;
  unsigned long long counted_bytes = 0;
  bool has_windows = true;
  unsigned window_kb_per_second = 0;
  std::atomic<bool> hanging = false;
};
