// A check's figures, and how they compare with the GPU's past.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "server/experiments/core/evidence.h"

namespace gpuferry {

// A bandwidth each way.
struct Rates {
  double h2d = 0;
  double d2h = 0;

  double lower() const { return std::min(h2d, d2h); }
  double higher() const { return std::max(h2d, d2h); }
  // In the direction where that is less.
  double ShareOf(const Rates& other) const { return std::min(h2d / other.h2d, d2h / other.d2h); }
  std::string InWords() const;
};

// The one-way copies of a check. A second measurement replaces the first.
struct Figures {
  Rates pinned;
  // The fastest samples. Other tenants of a host slow some samples, and a fault slows them all.
  Rates best_pinned;
  Rates pageable;
  Rates best_pageable;

  static Figures Of(const GpuResults& gpu);
  bool complete() const { return pinned.lower() > 0; }
};

// The GPU's usual level, and whether this check's figures are below it by more than
// drift explains. Nothing if the GPU has no usable past.
std::optional<v1::UsualLevel> CompareWithPast(const worker::v1::GpuHistory& history,
                                              const v1::Device& device, const Figures& figures);

inline Rates RatesOf(const v1::UsualLevel& usual) {
  return {usual.h2d_bytes_per_second(), usual.d2h_bytes_per_second()};
}

}  // namespace gpuferry
