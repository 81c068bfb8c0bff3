// These bound the memory and time of an import.
#pragma once

#include "lib/base/units.h"

namespace gpuferry::import {

inline constexpr uint64_t kMostImportBytes = 32 * kMiB;
inline constexpr uint64_t kMostImportWords = 4'000'000;
inline constexpr uint64_t kMostImportFigures = 250'000;
inline constexpr uint64_t kMostImportGpus = 250'000;
inline constexpr uint64_t kMostImportJsonValues = 1'000'000;
inline constexpr uint64_t kMostImportJsonDepth = 16;

inline absl::Status OverImportLimit(uint64_t limit, std::string_view things) {
  return BadInput("it has more than {} {}, which is import's limit", FormatCount(limit), things);
}

}  // namespace gpuferry::import
