#pragma once

#include <atomic>

// What the fake libnvidia-ml answers. A test gets at it through the symbol `nvml_state`.
struct NvmlState {
  unsigned gpus = 2;
  int cuda_version = 12020;
  unsigned generation = 4;
  unsigned processes = 0;
  unsigned utilisation = 0;
  unsigned replays = 0;
  unsigned long long throttle_reasons = 0;
  bool link_supported = true;
  bool mig = false;
  bool second_is_lost = false;
  std::atomic<bool> hanging = false;
};
