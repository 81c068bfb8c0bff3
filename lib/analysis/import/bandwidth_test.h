// The bandwidthTest mode: that NVIDIA program's flags, which `import` reads too.
#pragma once

#include <string>
#include <vector>

#include "gpuferry/v1/run.pb.h"
#include "lib/base/status.h"

namespace gpuferry::import {

struct BandwidthTestOptions {
  enum class Mode { kQuick, kRange, kShmoo };

  bool help = false;
  bool csv = false;
  bool pageable = false;
  bool write_combined = false;
  bool cpu_timing = false;
  bool all_devices = false;
  int device = 0;
  Mode mode = Mode::kQuick;
  std::vector<v1::Direction> directions;
  std::vector<uint64_t> sizes;

  // As loosely as the original, which `LooseFlags` describes.
  static absl::StatusOr<BandwidthTestOptions> Parse(const std::vector<std::string>& arguments);

  // One spec for each clock that the directions need.
  std::vector<v1::RunSpec> Specs(const std::vector<v1::Device>& gpus) const;
};

}  // namespace gpuferry::import
