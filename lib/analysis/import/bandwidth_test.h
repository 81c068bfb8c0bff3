// The bandwidthTest mode: that NVIDIA program's flags, which `import` reads too.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gpuferry/v1/run.pb.h"
#include "lib/base/status.h"

namespace gpuferry::import {

// A command line as the CUDA samples read it. A name has any case, and any number of dashes or
// none. Unknown words are ignored, and the last word that matches wins. Each `name` is in lower
// case.
class LooseFlags {
 public:
  explicit LooseFlags(std::vector<std::string> arguments) : arguments_(std::move(arguments)) {}

  // Whether a word is the name, with or without "=VALUE".
  bool Has(const std::string& name) const;

  // What follows the name and any one character. The samples skip that character even if it ends
  // the word, which takes them into the next one, so "--memory pageable" works too.
  std::optional<std::string> Text(const std::string& name) const;

  // The digits after the name and an optional "=", or 0. These never come from the next word.
  int64_t Number(const std::string& name) const;

 private:
  struct Match {
    size_t position;
    std::string rest;
  };
  std::optional<Match> LastStartingWith(const std::string& name) const;

  std::vector<std::string> arguments_;
};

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

  static absl::StatusOr<BandwidthTestOptions> Parse(const std::vector<std::string>& arguments);

  // One spec for each clock that the directions need.
  std::vector<v1::RunSpec> Specs(const std::vector<v1::Device>& gpus) const;
};

}  // namespace gpuferry::import
