#include "server/experiments/check/figures.h"

#include "lib/model/checks.h"

namespace gpuferry {

std::string Rates::InWords() const {
  return fmt::format("{} to the GPU and {} back", FormatRate(h2d), FormatNumber(d2h / 1e9));
}

Figures Figures::Of(const GpuResults& gpu) {
  Figures figures;
  for (const v1::Measurement* m : Results(gpu.measurements)) {
    const bool pinned = IsHeadline(*m);
    if (!pinned && m->memory() != v1::MEMORY_PAGEABLE) continue;
    Rates& median = pinned ? figures.pinned : figures.pageable;
    Rates& best = pinned ? figures.best_pinned : figures.best_pageable;
    const bool sending = m->direction() == v1::DIRECTION_H2D;
    (sending ? median.h2d : median.d2h) = m->bytes_per_second();
    (sending ? best.h2d : best.d2h) = static_cast<double>(m->bytes()) / m->min_seconds();
  }
  return figures;
}

}  // namespace gpuferry
