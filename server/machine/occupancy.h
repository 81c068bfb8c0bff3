#pragma once

#include <string>

#include "server/machine/host/nvml.h"

namespace gpuferry {

// Whether something other than gpuferry uses a GPU.
struct OtherUse {
  v1::Occupancy occupancy = v1::OCCUPANCY_UNKNOWN;
  // If it is busy, by what: "2 other processes".
  std::string description;

  bool busy() const { return occupancy == v1::OCCUPANCY_BUSY; }
  // Sets the device's `occupancy` and `used_by`.
  void WriteTo(v1::Device& device) const;
};

// Process ids differ inside containers, so processes are counted, and `own_contexts` of them are
// taken to be gpuferry's.
OtherUse JudgeActivity(const GpuActivity& activity, uint32_t own_contexts);

}  // namespace gpuferry
