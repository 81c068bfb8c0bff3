// The times that a fleet's paired GPUs have on both sides, and the groups that they are pooled in.
#pragma once

#include "lib/analysis/compare/statistics.h"
#include "lib/analysis/fleet/pairing.h"

namespace gpuferry::fleet {

// One pair of GPUs.
struct Matched {
  const GpuPair* pair = nullptr;
  // What changed on its machine, such as "driver 550.54 to 580.65".
  std::vector<std::string> changes;
  // With the case's number in the later fleet.
  std::vector<std::pair<uint32_t, compare::PairedTime>> times;
  bool disturbed = false;
  // As when a stored check stands in for a busy GPU both times.
  bool same_run = false;
};

// An empty model or list of changes stands for any.
struct MatchedGroup {
  std::vector<const Matched*> members;
  std::string model;
  std::vector<std::string> changes;
};

struct Matching {
  Matching(const FleetDigest& before, const FleetDigest& after, const Pairing& pairing);

  // Groups with the same members are one, under all that is true of them. Largest first.
  std::vector<MatchedGroup> Groups() const;

  // Each node's are together.
  std::vector<Matched> pairs;
  // How many times there are, and the hosts and GPUs that have one.
  size_t times = 0;
  uint32_t hosts = 0;
  uint32_t gpus = 0;
  // With any time: the number of the case that stands for the rest.
  uint32_t headline = 0;
};

// Whether it needed action before, and passes now.
bool WasRepaired(const GpuPair& pair);

}  // namespace gpuferry::fleet
