// Reads the saved output of bandwidthTest and nvbandwidth into a Run.
#pragma once

#include <optional>
#include <string>

#include "gpuferry/v1/run.pb.h"
#include "lib/base/status.h"
#include "lib/base/units.h"

namespace gpuferry::import {

// These bound the memory and time of an import.
inline constexpr uint64_t kMostImportBytes = 32 * kMiB;
inline constexpr uint64_t kMostImportWords = 4'000'000;
inline constexpr uint64_t kMostImportFigures = 250'000;
inline constexpr uint64_t kMostImportGpus = 250'000;
inline constexpr uint64_t kMostImportJsonValues = 1'000'000;
inline constexpr uint64_t kMostImportJsonDepth = 16;

inline absl::Status OverImportLimit(uint64_t limit, std::string_view things) {
  return BadInput("it has more than {} {}, which is import's limit", FormatCount(limit), things);
}

// What the output does not say. Each assumption that is made instead becomes a finding.
struct ImportOptions {
  // The bytes in an old bandwidthTest's "MB".
  std::optional<uint64_t> megabyte;
  // nvbandwidth's -b.
  std::optional<uint64_t> buffer_bytes;
};

// Every error is INVALID_ARGUMENT. A failure that the text reports is a warning in the run, or is
// quoted in the error if there is no figure.
absl::StatusOr<v1::Run> Import(const std::string& text, const ImportOptions& options);

}  // namespace gpuferry::import
