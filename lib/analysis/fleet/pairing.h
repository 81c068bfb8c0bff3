// Which GPU of a fleet's earlier runs each GPU of its later runs is.
#pragma once

#include <vector>

#include "lib/analysis/fleet/digest.h"

namespace gpuferry::fleet {

struct GpuOfRun {
  const HostDigest* host;
  const v1::Device* device;
};

struct GpuPair {
  GpuOfRun before;
  GpuOfRun after;
};

struct Pairing {
  // By UUID, so a GPU is followed to a new address, name or number. Where a folder has several runs
  // of one GPU, those of the same kind and node go together, and then the newest.
  Pairing(const FleetDigest& before, const FleetDigest& after);

  // The first whose earlier run is in fact the later one, or null.
  const GpuPair* FirstOutOfOrder() const;

  // In the order of the later runs.
  std::vector<GpuPair> pairs;
  // Each GPU that the other side does not have at all, once.
  std::vector<GpuOfRun> came;
  std::vector<GpuOfRun> went;
};

}  // namespace gpuferry::fleet
