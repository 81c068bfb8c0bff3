// The table of ways to run independent jobs.
#pragma once

#include <span>

#include "server/experiments/pipelines/pipeline.h"

namespace gpuferry {

// Which formula predicts a strategy's time.
enum class TimingModel { kUnmodelled, kSerial, kPipelined, kInPlace };

// What a strategy's width counts.
enum class Width { kNone, kStreams, kRing };

struct OverlapStrategy {
  v1::Strategy name;
  MemoryKind memory;
  TimingModel model;
  Width width;
  // Queues every job. The caller waits.
  void (*issue)(Pipeline& pipeline);
};

std::span<const OverlapStrategy> OverlapStrategies();

// `name` is one of the table's.
const OverlapStrategy& OverlapStrategyOf(v1::Strategy name);

}  // namespace gpuferry
