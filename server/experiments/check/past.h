#pragma once

#include <optional>

#include "server/experiments/check/figures.h"

namespace gpuferry {

// The GPU's usual level, and whether this check's figures are below it by more than
// drift explains. Nothing if the GPU has no usable past.
std::optional<v1::UsualLevel> CompareWithPast(const worker::v1::GpuHistory& history,
                                              const v1::Device& device, const Figures& figures);

inline Rates RatesOf(const v1::UsualLevel& usual) {
  return {usual.h2d_bytes_per_second(), usual.d2h_bytes_per_second()};
}

}  // namespace gpuferry
